#include "walker/elf/imports.h"

#include "arch/host.h"
#include "walker/elf/dynamic.h"

#include <dlfcn.h>
#include <link.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static uintptr_t page_of(uintptr_t address) {
    return address & ~((uintptr_t)getpagesize() - 1);
}

struct import import_at(const struct loaded_object *object, uint64_t slot) {
    /* The loader protects only those pages that the range fills to their end. */
    uintptr_t relro = object->bias + object->layout.relro.start;
    uintptr_t address = object->bias + slot;
    return (struct import){
        .slot = (void **)address,
        .is_read_only =
            address >= page_of(relro) && address < page_of(relro + object->layout.relro.size),
        .is_bound = !object_holds(object, *(uintptr_t *)address),
    };
}

static bool find_in_object(const struct loaded_object *object, const char *name,
                           struct import *import) {
    struct reader image = reader_of_bytes((const void *)object->bias, SIZE_MAX);
    uint64_t slot = dynamic_import_slot(&image, object, name);
    if (slot != 0)
        *import = import_at(object, slot);
    return slot != 0;
}

bool import_find(void *library, const char *name, struct import *import) {
    struct link_map *map;
    if (host_cpu()->binds_calls_in_code || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0)
        return false;
    struct listing listing;
    bool is_found = false;
    loader_list(&listing);
    for (size_t i = 0; i < listing.count; i++) {
        if (object_holds(&listing.items[i].object, (uintptr_t)map->l_ld))
            is_found = find_in_object(&listing.items[i].object, name, import);
    }
    listing_free(&listing);
    return is_found;
}

/* Has the kernel add 0 to it. */
static bool is_writable(void **slot) {
    int unused = 0;
    return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, NULL, slot,
                   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

/* A page is left as it was found: another tool that has made it writable counts on that. */
bool import_replace(const struct import *import, void *expected, void *function) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    void *page = (void *)page_of((uintptr_t)import->slot);
    pthread_mutex_lock(&lock);
    bool was_writable = is_writable(import->slot);
    bool is_opened = !was_writable && import->is_read_only &&
                     mprotect(page, getpagesize(), PROT_READ | PROT_WRITE) == 0;
    bool is_replaced = (was_writable || is_opened) &&
                       __atomic_compare_exchange_n(import->slot, &expected, function, false,
                                                   __ATOMIC_RELEASE, __ATOMIC_RELAXED);
    if (is_opened)
        mprotect(page, getpagesize(), PROT_READ);
    pthread_mutex_unlock(&lock);
    return is_replaced;
}

bool import_redirect(const struct import *import, void *function) {
    for (;;) {
        void *old = __atomic_load_n(import->slot, __ATOMIC_RELAXED);
        if (import_replace(import, old, function))
            return true;
        if (old == __atomic_load_n(import->slot, __ATOMIC_RELAXED))
            return false;
    }
}
