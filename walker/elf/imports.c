#include "walker/elf/imports.h"

#include "walker/elf/dynamic.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

static uintptr_t page_of(uintptr_t address) {
    return address & ~((uintptr_t)getpagesize() - 1);
}

static bool find_in_object(const struct loaded_object *object, const char *name,
                           struct import *import) {
    struct reader image = reader_of_bytes((const void *)object->bias, SIZE_MAX);
    uint64_t slot = dynamic_import_slot(&image, object, name);
    if (slot == 0)
        return false;
    /* The loader protects only those pages that the range fills to their end. */
    uintptr_t relro = object->bias + object->layout.relro.start;
    uintptr_t address = object->bias + slot;
    import->slot = (void **)address;
    import->is_read_only =
        address >= page_of(relro) && address < page_of(relro + object->layout.relro.size);
    import->is_bound = !object_holds(object, (uintptr_t)*import->slot);
    return true;
}

bool import_find(void *library, const char *name, struct import *import) {
    struct link_map *map;
    if (dlinfo(library, RTLD_DI_LINKMAP, &map) != 0)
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

bool import_redirect(const struct import *import, void *function) {
    void *page = (void *)page_of((uintptr_t)import->slot);
    if (import->is_read_only && mprotect(page, getpagesize(), PROT_READ | PROT_WRITE) != 0)
        return false;
    __atomic_store_n(import->slot, function, __ATOMIC_RELEASE);
    if (import->is_read_only)
        mprotect(page, getpagesize(), PROT_READ);
    return true;
}
