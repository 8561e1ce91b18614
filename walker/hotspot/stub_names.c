#include "walker/hotspot/stub_names.h"

#include <stdio.h>

/* HotSpot's StubCodeDesc, in words. JDK 8 has an index before the bounds. */
enum {
    DESCRIPTION_NEXT = 0,
    DESCRIPTION_NAME = 2,
    DESCRIPTION_BOUNDS = 3
};
enum {
    MOST_STUBS = 4096,
    LARGEST_STUB = 1 << 20
};

static uintptr_t word_of(uintptr_t description, unsigned index) {
    return peek64(description + index * sizeof(uintptr_t));
}

static uintptr_t find_name(uintptr_t list, uintptr_t pc) {
    uintptr_t description = peek64(list);
    for (unsigned count = 0; description && count < MOST_STUBS; count++) {
        unsigned bounds = DESCRIPTION_BOUNDS;
        if (word_of(description, bounds + 1) - word_of(description, bounds) > LARGEST_STUB)
            bounds++;
        if (pc >= word_of(description, bounds) && pc < word_of(description, bounds + 1))
            return word_of(description, DESCRIPTION_NAME);
        description = word_of(description, DESCRIPTION_NEXT);
    }
    return 0;
}

/* HotSpot's VtableStub, which its code follows. It is not exported, and is the same since 8. */
struct dispatch_header {
    uintptr_t next;
    int16_t index;
    int16_t jump_offset; /* of the final jump, in its code */
    int16_t load_offset; /* of the load of the receiver's class */
    uint8_t is_vtable;
};

/* Both kinds of stub are packed into the same blobs, so the nearest header before `pc` tells. */
static const char *dispatch_stub_name(uintptr_t pc) {
    enum {
        LONGEST_STUB = 1024
    };
    struct dispatch_header header;
    for (uintptr_t at = (pc - sizeof header) & ~(sizeof(uintptr_t) - 1); pc - at < LONGEST_STUB;
         at -= sizeof(uintptr_t)) {
        if (peek_bytes(at, &header, sizeof header) != sizeof header)
            break;
        bool next_is_near = header.next - pc + INT32_MAX < UINT32_MAX;
        if ((header.next == 0 || next_is_near) && header.index >= 0 && header.load_offset >= 0 &&
            header.load_offset < header.jump_offset && header.jump_offset < LONGEST_STUB &&
            header.is_vtable <= 1)
            return header.is_vtable ? "vtable stub" : "itable stub";
    }
    return "vtable chunks";
}

static bool is_shared_blob(const char *name) {
    return strncmp(name, "StubRoutines", strlen("StubRoutines")) == 0;
}

/* JDK 26 and 27 each wrap the name that a stub has always had in other words. */
static void unwrap(char *name) {
    static const char prefix[] = "Stub Generator ";
    char *end = strstr(name, "_stub (stub gen)");
    if (!end && strncmp(name, prefix, strlen(prefix)) == 0) {
        memmove(name, name + strlen(prefix), strlen(name) - strlen(prefix) + 1);
        end = strrchr(name, '_');
    }
    if (end && strncmp(end, "_stub", strlen("_stub")) == 0)
        *end = '\0';
}

void stub_name(struct stub_names *names, struct modules *modules, struct stub_origin origin,
               const char *blob_name, char name[LONGEST_STUB_NAME + 1]) {
    if (strcmp(blob_name, "vtable chunks") == 0)
        blob_name = dispatch_stub_name(origin.pc);
    uintptr_t own_name = 0;
    if (modules && is_shared_blob(blob_name)) {
        if (!names->has_looked)
            names->list =
                modules_find_symbol(modules, origin.jvm_address, "_ZN12StubCodeDesc5_listE");
        names->has_looked = true;
        own_name = names->list ? find_name(names->list, origin.pc) : 0;
    }
    name[own_name ? peek_bytes(own_name, name, LONGEST_STUB_NAME) : 0] = '\0';
    unwrap(name);
    if (name[0] == '\0')
        snprintf(name, LONGEST_STUB_NAME + 1, "%s", blob_name[0] ? blob_name : "stub");
}
