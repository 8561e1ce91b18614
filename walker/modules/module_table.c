/* Follows the loader's list, and publishes it for lookups. */
#include "walker/modules/module_table.h"

#include "support/hash.h"
#include "support/text.h"
#include "walker/modules/function_name.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#define PROGRAM_PATH "/proc/self/exe"

/* What keeping the symbols of libraries that may be deleted can cost. */
enum {
    LARGEST_SYMBOL_COPY = 1 << 20,
    ALL_SYMBOL_COPIES = 8 << 20,
    MOST_DESCRIPTORS = 16,
};

void module_table_retire(struct modules *modules, struct retired *link) {
    link->next = modules->retired;
    modules->retired = link;
}

void module_table_reclaim(struct modules *modules) {
    for (size_t i = 0; modules->retired && i < READER_STRIPES; i++) {
        if (atomic_load(&modules->readers[i].count) != 0)
            return;
    }
    while (modules->retired) {
        struct retired *link = modules->retired;
        modules->retired = link->next;
        free(link);
    }
}

void module_retire(struct modules *modules, struct module *module) {
    symbols_free(module->symbols);
    free(module->library.path);
    module_table_retire(modules, &module->link);
}

static bool is_vdso(const struct loaded_object *object) {
    return object_holds(object, getauxval(AT_SYSINFO_EHDR));
}

/* These outlast the agent's lookups, so their sites need no witness. */
static bool is_permanent(const struct listed_object *item) {
    static const char *const names[] = {"libc.so.", "libpthread.so.", "ld-linux",
                                        "ld-musl",  "libjvm.so",      "libjava.so"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (starts_with(path_file_name(item->path), names[i]))
            return true;
    }
    return item->path[0] == '\0' || is_vdso(&item->object) ||
           object_holds(&item->object, (uintptr_t)module_table_refresh);
}

/* The path to open, a NUL, and the path to show. The working folder may change later. */
static char *describe_paths(const struct listed_object *item) {
    struct buffer paths = {0};
    char found[PATH_MAX] = "";
    const char *shown = item->path;
    if (is_vdso(&item->object)) {
        shown = "[vdso]";
        buffer_append_text(&paths, shown);
    } else if (item->path[0] == '\0') {
        shown = readlink(PROGRAM_PATH, found, sizeof found - 1) > 0 ? found
                                                                    : program_invocation_short_name;
        buffer_append_text(&paths, file_identify(found).size > 0 ? found : PROGRAM_PATH);
    } else if (item->path[0] != '/' && getcwd(found, sizeof found)) {
        buffer_printf(&paths, "%s/%s", found, item->path);
    } else {
        buffer_append_text(&paths, item->path);
    }
    buffer_append_byte(&paths, '\0');
    file_name_append_stable(&paths, path_file_name(shown));
    if (paths.failed)
        buffer_free(&paths);
    return paths.data;
}

/* A site that a walker has cached comes back to life when the same library is loaded at the same
 * address again, however much later, so the id must come back too. */
static uint32_t choose_id(const struct modules *modules, const struct module *module) {
    uint64_t fingerprint = module->library.object.layout.fingerprint;
    uint32_t name = hash_bytes(module->file_name, strlen(module->file_name)) & ID_NAME_MASK;
    for (uint64_t hash = fingerprint;; hash = hash_word(hash)) {
        uint32_t contents = (uint32_t)hash & ~(uint32_t)ID_NAME_MASK;
        const struct module *other = modules->all;
        while (other && ((other->id & ~(uint32_t)ID_NAME_MASK) != contents ||
                         other->library.object.layout.fingerprint == fingerprint))
            other = other->next;
        if (!other && contents != 0)
            return contents | name;
    }
}

static struct module *module_new(struct modules *modules, const struct listed_object *item) {
    size_t piece_count = (item->object.layout.code.size + PIECE_SIZE - 1) / PIECE_SIZE;
    struct module *module = calloc(1, sizeof *module + piece_count * sizeof module->pieces[0]);
    if (!module)
        return NULL;
    struct library *library = &module->library;
    library->object = item->object;
    library->path = describe_paths(item);
    module->symbols = symbols_new(library, &modules->debug_folders);
    if (!library->path || !module->symbols) {
        module_retire(modules, module);
        return NULL;
    }
    if (library->object.layout.build_id.size == 0)
        library->identity = file_identify(library->path);
    module->file_name = library->path + strlen(library->path) + 1;
    module->id = choose_id(modules, module);
    module->is_permanent = is_permanent(item);
    module->piece_count = piece_count;
    return module;
}

/* The system's libraries and the JDK's stay where they are. */
static bool is_installed(const struct listing *listing, const char *path) {
    for (size_t i = 0; i < listing->count; i++) {
        const char *other = listing->items[i].path;
        const char *name = path_file_name(other);
        if (strcmp(name, "libjava.so") == 0 && path_file_name(path) - path == name - other &&
            strncmp(path, other, (size_t)(name - other)) == 0)
            return true;
    }
    return starts_with(path, "/usr/lib") || starts_with(path, "/lib/") ||
           starts_with(path, "/lib64/");
}

/* The rest of the limit is for rows and names, which can be dropped and made again. */
size_t module_table_room(const struct modules *modules) {
    size_t room = modules->memory_limit / 3 * 2;
    for (const struct module *module = modules->all; module; module = module->next)
        room -= smaller(room, module_own_memory(module) + module->symbol_bytes);
    return room;
}

static void keep_symbols(const struct modules *modules, struct module *module) {
    size_t bytes = 0;
    size_t descriptors = 0;
    for (const struct module *other = modules->all; other; other = other->next) {
        bytes += other->kept_bytes;
        descriptors += other->holds_descriptor;
    }
    size_t room = ALL_SYMBOL_COPIES - smaller(bytes, ALL_SYMBOL_COPIES);
    room = smaller(room, module_table_room(modules) / 4);
    symbols_keep(module->symbols, smaller(room, LARGEST_SYMBOL_COPY),
                 descriptors < MOST_DESCRIPTORS);
    module->kept_bytes = module->symbol_bytes = symbols_memory(module->symbols);
    module->holds_descriptor = symbols_hold_descriptor(module->symbols);
}

static struct module *find_known(const struct modules *modules, const struct listed_object *item) {
    const struct module_table *table = modules->table;
    const struct loaded_object *object = &item->object;
    struct module *module =
        table ? module_table_find(table, object->bias + object->layout.code.start) : NULL;
    if (!module || module->library.object.bias != object->bias)
        return NULL;
    bool is_same = module->library.object.layout.fingerprint == object->layout.fingerprint &&
                   strcmp(path_file_name(module->library.path), path_file_name(item->path)) == 0;
    return is_same || module->is_permanent ? module : NULL;
}

static struct module *add_module(struct modules *modules, const struct listing *listing,
                                 const struct listed_object *item) {
    struct module *module = module_new(modules, item);
    if (!module)
        return NULL;
    bool is_late = modules->table != NULL;
    if (is_late && !module->is_permanent && !is_installed(listing, item->path))
        keep_symbols(modules, module);
    module->is_loaded = true;
    module->settled_stamp = (uint32_t)listing->counts.unloads;
    module->next = modules->all;
    modules->all = module;
    return module;
}

/* If more was unloaded than is missed, any library may have gone and come back in between. */
static void mark_unloaded(struct modules *modules, uint64_t unloads) {
    uint64_t missed = 0;
    for (struct module *module = modules->all; module; module = module->next) {
        if (module->is_loaded && !module->is_listed) {
            module->is_loaded = false;
            module->unloaded_round = modules->round;
            missed++;
        }
        module->is_listed = false;
    }
    modules->unloaded_count += missed;
    if ((uint32_t)unloads - modules->stamp > missed) {
        for (struct module *module = modules->all; module; module = module->next)
            module->settled_stamp = (uint32_t)unloads;
    }
}

static int compare_ranges(const void *a, const void *b) {
    uint64_t first = ((const struct module_range *)a)->code.start;
    uint64_t second = ((const struct module_range *)b)->code.start;
    return (first > second) - (first < second);
}

static void publish(struct modules *modules, const struct listing *listing) {
    struct module_table *table = malloc(sizeof *table + listing->count * sizeof table->ranges[0]);
    if (!table)
        return;
    table->count = 0;
    for (size_t i = 0; i < listing->count; i++) {
        const struct listed_object *item = &listing->items[i];
        struct module *module = find_known(modules, item);
        if (!module)
            module = add_module(modules, listing, item);
        if (!module)
            continue;
        module->is_listed = true;
        struct extent code = module->library.object.layout.code;
        table->ranges[table->count++] =
            (struct module_range){{item->object.bias + code.start, code.size}, module};
    }
    qsort(table->ranges, table->count, sizeof table->ranges[0], compare_ranges);
    mark_unloaded(modules, listing->counts.unloads);
    if (table->count == listing->count)
        modules->counts = listing->counts;
    struct module_table *old = atomic_exchange(&modules->table, table);
    atomic_store(&modules->stamp, (uint32_t)listing->counts.unloads);
    if (old)
        module_table_retire(modules, &old->link);
}

void module_table_refresh(struct modules *modules) {
    struct loader_counts counts = loader_counts();
    /* musl counts no load before the first dlopen(). */
    if (modules->table && counts.loads == modules->counts.loads &&
        counts.unloads == modules->counts.unloads)
        return;
    struct listing listing;
    if (loader_list(&listing))
        publish(modules, &listing);
    listing_free(&listing);
    module_table_reclaim(modules);
}
