#include "walker/modules/function_name.h"

#include "arch/host.h"
#include "walker/dwarf/eh_frame.h"
#include "walker/dwarf/stubs.h"
#include "walker/elf/demangle.h"
#include "walker/elf/dynamic.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* What the unwind tables say about an address. */
struct surroundings {
    bool is_described;
    uint64_t start; /* of its function, or else of the gap between functions; 0 if unknown */
};

static struct surroundings look_around(const struct reader *image, const struct layout *layout,
                                       uint64_t address) {
    struct eh_frame frames;
    struct frame_description description;
    struct surroundings around = {false, 0};
    eh_frame_open(&frames, image, layout->frame_index);
    size_t count = eh_frame_count_up_to(&frames, address);
    if (count > 0 && eh_frame_describe(&frames, count - 1, &description)) {
        around.is_described = extent_holds(description.code, address);
        around.start = description.code.start + (around.is_described ? 0 : description.code.size);
    }
    eh_frame_close(&frames);
    return around;
}

static bool find_stub(const struct reader *image, struct extent code, uint64_t address,
                      struct stub *stub) {
    uint8_t bytes[2 * LONGEST_STUB];
    uint64_t start = address - smaller(address - code.start, LONGEST_STUB);
    size_t size = smaller(code.start + code.size - start, sizeof bytes);
    if (!extent_holds(code, address) || !reader_read(image, start, bytes, size))
        return false;
    for (size_t at = 0; at <= address - start; at++) {
        if (stub_recognize(host_cpu(), bytes + at, size - at, start + at, stub) &&
            extent_holds(stub->code, address))
            return true;
    }
    return false;
}

static bool name_import(struct symbols *symbols, const struct reader *image,
                        const struct loaded_object *object, uint64_t slot,
                        char symbol[LONGEST_SYMBOL]) {
    uint64_t resolver = 0;
    return slot != 0 &&
           dynamic_import_name(image, object, slot, symbol, LONGEST_SYMBOL, &resolver) &&
           (symbol[0] != '\0' || symbols_name(symbols, resolver, resolver, symbol));
}

void function_name_append(struct buffer *name, struct symbols *symbols, const struct reader *image,
                          const struct loaded_object *object, const char *file_name,
                          uint64_t address) {
    if (symbols_append_name(symbols, address, name))
        return;
    char symbol[LONGEST_SYMBOL];
    struct stub stub;
    bool is_stub = find_stub(image, object->layout.code, address, &stub);
    if (is_stub && name_import(symbols, image, object, stub.slot, symbol)) {
        demangle_append(name, symbol);
        buffer_append_text(name, "@plt");
        return;
    }
    /* A trampoline is looked up at the byte before it. */
    bool is_trampoline = is_stub && stub.rule.kind == RULE_SIGNAL;
    uint64_t inside = is_trampoline ? stub.code.start + stub.code.size - 1 : address;
    struct surroundings around = look_around(image, &object->layout, inside);
    if (symbols_name(symbols, inside, is_stub ? stub.code.start : around.start, symbol))
        demangle_append(name, symbol);
    else
        buffer_printf(name, "%s+0x%" PRIx64, file_name,
                      around.is_described ? around.start : address);
}

#define HEX_DIGITS "0123456789abcdef"
#define SEPARATORS "-_."

static size_t size_of_uuid(const char *text) {
    static const char shape[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    for (size_t i = 0; shape[i]; i++)
        if (shape[i] == '-' ? text[i] != '-' : !isxdigit((unsigned char)text[i]))
            return 0;
    return sizeof shape - 1;
}

/* A UUID, a word that is a long in hex, or a long in decimal, as File.createTempFile() adds it.
 * Dates, and the short hashes of Python's wheels, have eight digits and stay. */
static size_t size_of_random_part(const char *text, bool starts_word) {
    enum {
        FEWEST_DIGITS = 9,
        FEWEST_HEX_DIGITS = 12
    };
    size_t digits = strspn(text, "0123456789"), hex = strspn(text, HEX_DIGITS);
    if (size_of_uuid(text))
        return size_of_uuid(text);
    if (starts_word && hex >= FEWEST_HEX_DIGITS && !isalnum((unsigned char)text[hex]))
        return hex;
    return digits >= FEWEST_DIGITS ? digits : 0;
}

void file_name_append_stable(struct buffer *name, const char *file_name) {
    size_t start = name->size;
    for (const char *at = file_name; *at && !name->failed;) {
        size_t random = size_of_random_part(at, at == file_name || !isalnum((unsigned char)at[-1]));
        if (random == 0) {
            /* Netty's number follows the CPU's name directly. */
            size_t kept = strncmp(at, "x86_64", 6) == 0     ? 6
                          : strncmp(at, "aarch_64", 8) == 0 ? 8
                                                            : 1;
            buffer_append(name, at, kept);
            at += kept;
            continue;
        }
        at += random;
        if (name->size == start)
            buffer_append_text(name, "lib");
        while (!isalnum((unsigned char)*at) && name->size > start + 1 &&
               strchr(SEPARATORS, name->data[name->size - 1]))
            buffer_truncate(name, name->size - 1);
    }
}
