/* The loader unmaps nothing while a dl_iterate_phdr() callback runs, so a callback pins every
 * library. Pinning with dlopen() would wait for other threads' constructors, and could leave this
 * thread to run the application's destructors. Callbacks must not allocate: an allocator that
 * takes stack traces locks in the opposite order. */
#include "walker/elf/loader.h"

#include "support/peek.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>

enum {
    LISTING_ATTEMPTS = 4,
    SPARE_OBJECTS = 8,
    SPARE_PATH_BYTES = 2048
};

static int copy_counts(struct dl_phdr_info *info, size_t size, void *counts) {
    (void)size;
    *(struct loader_counts *)counts = (struct loader_counts){info->dlpi_adds, info->dlpi_subs};
    return 1;
}

struct loader_counts loader_counts(void) {
    struct loader_counts counts = {0};
    dl_iterate_phdr(copy_counts, &counts);
    return counts;
}

struct needs {
    size_t objects;
    size_t path_bytes;
};

static int measure_object(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    struct needs *needs = argument;
    needs->objects++;
    needs->path_bytes += strlen(info->dlpi_name) + 1;
    return 0;
}

/* Stops with 1 when there is no room. */
static int list_object(struct dl_phdr_info *info, size_t size, void *argument) {
    struct listing *listing = argument;
    struct buffer *paths = &listing->paths;
    /* musl gives the program the name that it was started by, which may lead nowhere. */
    const char *path = (uintptr_t)info->dlpi_phdr == getauxval(AT_PHDR) ? "" : info->dlpi_name;
    size_t path_size = strlen(path) + 1;
    if (listing->count == listing->capacity || path_size >= paths->capacity - paths->size)
        return 1;
    copy_counts(info, size, &listing->counts);
    struct listed_object *item = &listing->items[listing->count];
    struct reader image = reader_of_memory(info->dlpi_addr);
    if (!layout_of_image(&item->object.layout, &image, (uintptr_t)info->dlpi_phdr - info->dlpi_addr,
                         info->dlpi_phnum))
        return 0;
    item->object.bias = info->dlpi_addr;
    item->path = memcpy(paths->data + paths->size, path, path_size);
    paths->size += path_size;
    listing->count++;
    return 0;
}

bool loader_list(struct listing *listing) {
    *listing = (struct listing){0};
    for (int attempt = 0; attempt < LISTING_ATTEMPTS; attempt++) {
        struct needs needs = {SPARE_OBJECTS, SPARE_PATH_BYTES};
        dl_iterate_phdr(measure_object, &needs);
        listing->count = 0;
        listing->paths.size = 0;
        if (!array_reserve(&listing->items, &listing->capacity, needs.objects,
                           sizeof *listing->items) ||
            !buffer_reserve(&listing->paths, needs.path_bytes))
            break;
        if (dl_iterate_phdr(list_object, listing) == 0)
            return true;
    }
    listing->count = 0;
    return false;
}

void listing_free(struct listing *listing) {
    free(listing->items);
    buffer_free(&listing->paths);
}

/* musl's loader is its C library too. */
static bool loader_is_musl(void) {
    Dl_info libc;
    return dladdr((void *)getauxval, &libc) && (uintptr_t)libc.dli_fbase == getauxval(AT_BASE);
}

/* musl leaves the addresses in a dynamic section as they are in the file. */
static bool has_soname_on_musl(const struct link_map *map, const char *soname) {
    uintptr_t strings = 0;
    uintptr_t name = 0;
    for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_STRTAB)
            strings = map->l_addr + entry->d_un.d_ptr;
        else if (entry->d_tag == DT_SONAME)
            name = entry->d_un.d_val;
    }
    return strings && name && strcmp((const char *)(strings + name), soname) == 0;
}

struct soname_search {
    const char *soname;
    struct link_map *next;
};

/* The list may be growing, and its end may be taken back if that fails. The loader calls back only
 * for what is there to stay, in the list's order. */
static int stop_at_soname(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)info, (void)size;
    struct soname_search *search = argument;
    if (!search->next || has_soname_on_musl(search->next, search->soname))
        return 1;
    search->next = search->next->l_next;
    return 0;
}

/* musl ignores SONAMEs, and knows a library that was loaded by its path only while that file
 * exists. But it unloads nothing, and its handles are the entries of its list. */
void *loader_open_loaded(const char *soname) {
    if (!loader_is_musl())
        return dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
    struct soname_search search = {soname, dlopen(NULL, RTLD_LAZY)};
    return dl_iterate_phdr(stop_at_soname, &search) ? search.next : NULL;
}

struct pinned_copy {
    const struct loaded_object *object;
    uint64_t at;
    void *destination;
    size_t size;
    bool is_done;
};

static int copy_if_loaded(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    struct pinned_copy *copy = argument;
    const struct loaded_object *object = copy->object;
    if (info->dlpi_addr != object->bias)
        return 0;
    copy->is_done =
        peek32(object->bias + object->layout.witness_address) == object->layout.witness &&
        peek_bytes(object->bias + copy->at, copy->destination, copy->size) == copy->size;
    return 1;
}

static bool read_loaded_object(const struct reader *reader, uint64_t at, void *destination,
                               size_t size) {
    struct pinned_copy copy = {reader->source, at, destination, size, false};
    struct extent whole = copy.object->layout.whole;
    if (extent_holds(whole, at) && extent_holds(whole, at + size - 1))
        dl_iterate_phdr(copy_if_loaded, &copy);
    return copy.is_done;
}

struct reader reader_of_loaded_object(const struct loaded_object *object) {
    return (struct reader){.read = read_loaded_object, .source = object, .size = UINT64_MAX};
}

const char *path_file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
