/* The part of modules.h that runs on the background thread. */
#include "walker/modules/module_table.h"

#include "support/peek.h"
#include "walker/modules/function_name.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ROW_BYTES = 16 << 20, /* that are not pinned, whatever the limit */
    PINNED_SHARE = 8,          /* of the limit, as a divisor */
    LEAST_DROP = 128 << 10,
    /* An unloaded module always lasts until the samples that name it have been drained, */
    ROUNDS_TO_DRAIN = 3,
    /* and after that while it is among the latest and cheap to keep. */
    MOST_UNLOADED = 64,
    MOST_UNLOADED_BYTES = 2 << 20,
    /* With so many waiting, nobody is calling modules_update(). */
    MOST_UNLOADED_UNATTENDED = 1024,
};

static size_t module_memory(const struct module *module) {
    return module_own_memory(module) + module->row_bytes + symbols_memory(module->symbols);
}

/* Needs the lock. */
static size_t total_memory(const struct modules *modules) {
    size_t bytes = sizeof *modules;
    for (const struct module *module = modules->all; module; module = module->next)
        bytes += module_memory(module);
    return bytes;
}

size_t modules_memory(struct modules *modules) {
    pthread_mutex_lock(&modules->lock);
    size_t bytes = total_memory(modules);
    pthread_mutex_unlock(&modules->lock);
    return bytes;
}

struct modules *modules_new(void) {
    struct modules *modules = aligned_alloc(_Alignof(struct modules), sizeof *modules);
    if (!modules)
        return NULL;
    memset(modules, 0, sizeof *modules);
    modules->memory_limit = SIZE_MAX;
    debug_folders_find(&modules->debug_folders);
    pthread_mutex_init(&modules->lock, NULL);
    module_table_refresh(modules);
    if (!modules->table) {
        modules_free(modules);
        return NULL;
    }
    return modules;
}

static void drop_rows(struct modules *modules, struct module *module) {
    for (size_t i = 0; i < module->piece_count && module->row_bytes > module->pinned_bytes; i++) {
        struct piece *piece = piece_untagged(module->pieces[i]);
        if (piece != module->pieces[i] || (piece && !module->is_pinned)) {
            module->pieces[i] = NULL;
            module->row_bytes -= piece_memory(piece);
            module_table_retire(modules, &piece->link);
        }
    }
}

/* Drops all that can be made again, if there is too much. What is in use soon comes back. */
static void keep_to_limit(struct modules *modules) {
    pthread_mutex_lock(&modules->lock);
    size_t rows = 0, total = total_memory(modules);
    for (const struct module *module = modules->all; module; module = module->next)
        rows += module->row_bytes - module->pinned_bytes;
    /* A limit that was lowered late must not have the same few rows compiled again and again. */
    bool is_over = total > modules->memory_limit && total > modules->bytes_after_drop + LEAST_DROP;
    if (is_over || rows > MOST_ROW_BYTES) {
        for (struct module *module = modules->all; module; module = module->next) {
            drop_rows(modules, module);
            symbols_forget_names(module->symbols);
        }
        modules->bytes_after_drop = total_memory(modules);
        module_table_reclaim(modules);
    }
    pthread_mutex_unlock(&modules->lock);
}

void modules_limit_memory(struct modules *modules, size_t bytes) {
    pthread_mutex_lock(&modules->lock);
    modules->memory_limit = larger(bytes, LEAST_MODULES_MEMORY);
    pthread_mutex_unlock(&modules->lock);
    keep_to_limit(modules);
}

bool modules_have_left_out_names(const struct modules *modules) {
    return modules->has_left_out_names;
}

void modules_free(struct modules *modules) {
    if (!modules)
        return;
    while (modules->all) {
        struct module *module = modules->all;
        modules->all = module->next;
        module->is_pinned = false;
        module->pinned_bytes = 0;
        drop_rows(modules, module);
        module_retire(modules, module);
    }
    module_table_reclaim(modules);
    free(modules->table);
    cfi_reader_free(modules->cfi);
    pthread_mutex_destroy(&modules->lock);
    free(modules);
}

void modules_library_loaded(struct modules *modules) {
    pthread_mutex_lock(&modules->lock);
    if (modules->unloaded_count < MOST_UNLOADED_UNATTENDED)
        module_table_refresh(modules);
    pthread_mutex_unlock(&modules->lock);
}

static void forget_unloaded(struct modules *modules) {
    size_t count = 0;
    size_t bytes = 0;
    for (struct module **link = &modules->all; *link;) {
        struct module *module = *link;
        if (!module->is_loaded && !module->is_pinned) {
            drop_rows(modules, module);
            size_t size = module_memory(module);
            if (modules->round - module->unloaded_round >= ROUNDS_TO_DRAIN &&
                (count >= MOST_UNLOADED ||
                 bytes + size > smaller(MOST_UNLOADED_BYTES, modules->memory_limit / 8) ||
                 module->holds_descriptor)) {
                *link = module->next;
                modules->unloaded_count--;
                module_retire(modules, module);
                continue;
            }
            count++;
            bytes += size;
        }
        link = &module->next;
    }
}

/* The module stays valid until the next update. */
static struct module *find_by_address(struct modules *modules, uintptr_t pc) {
    pthread_mutex_lock(&modules->lock);
    struct module *module = module_table_find(modules->table, pc);
    pthread_mutex_unlock(&modules->lock);
    return module;
}

/* Unwind tables are read a few bytes at a time. Another library's reads have to be fresh, to notice
 * one that takes its place. */
static struct peek_copies *begin_reading(const struct module *module) {
    return module->is_permanent && !peek_is_guarded ? peek_begin_reuse() : NULL;
}

static void add_piece(struct modules *modules, struct module *module, size_t number,
                      struct piece *piece) {
    pthread_mutex_lock(&modules->lock);
    size_t bytes = piece_memory(piece);
    bool stays =
        module->is_pinned && module->pinned_bytes + bytes <= modules->memory_limit / PINNED_SHARE;
    module->row_bytes += bytes;
    module->pinned_bytes += stays ? bytes : 0;
    pthread_mutex_unlock(&modules->lock);
    /* In this order, the piece is there for the lookup that asked for it. */
    keep_to_limit(modules);
    module->pieces[number] = (struct piece *)((uintptr_t)piece | (stays ? 0 : PIECE_MAY_GO));
}

static void compile_rows_at(struct modules *modules, uintptr_t pc) {
    struct module *module = find_by_address(modules, pc);
    if (!module)
        return;
    const struct loaded_object *object = &module->library.object;
    struct extent all = object->layout.code;
    size_t number = (pc - object->bias - all.start) / PIECE_SIZE;
    if (module->pieces[number])
        return;
    if (!modules->cfi && !modules_problem(modules))
        modules->cfi = cfi_reader_new(&modules->problem);
    if (!modules->cfi && !modules_problem(modules))
        return;
    struct reader image = reader_of_loaded_object(object);
    size_t offset = number * PIECE_SIZE;
    struct extent code = {all.start + offset, smaller(all.size - offset, PIECE_SIZE)};
    struct peek_copies *copies = begin_reading(module);
    struct piece *piece = piece_compile(modules->cfi, &image, &object->layout, code);
    peek_end_reuse(copies);
    if (piece)
        add_piece(modules, module, number, piece);
}

static void serve_requests(struct modules *modules) {
    if (!atomic_load_explicit(&modules->has_requests, memory_order_relaxed) ||
        !atomic_exchange(&modules->has_requests, false))
        return;
    for (size_t i = 0; i < REQUEST_SLOTS; i++) {
        uintptr_t pc = atomic_exchange_explicit(&modules->requests[i], 0, memory_order_relaxed);
        if (pc != 0)
            compile_rows_at(modules, pc);
    }
}

void modules_update(struct modules *modules) {
    pthread_mutex_lock(&modules->lock);
    modules->round++;
    module_table_refresh(modules);
    if (modules->unloaded_count > 0)
        forget_unloaded(modules);
    module_table_reclaim(modules);
    pthread_mutex_unlock(&modules->lock);
    serve_requests(modules);
}

static void refresh(struct modules *modules) {
    pthread_mutex_lock(&modules->lock);
    module_table_refresh(modules);
    pthread_mutex_unlock(&modules->lock);
}

enum native_lookup modules_resolve(struct modules *modules, uintptr_t pc,
                                   struct native_site *site) {
    enum native_lookup result = modules_lookup(modules, pc, site);
    if (result == NATIVE_NO_MODULE) {
        refresh(modules);
        result = modules_lookup(modules, pc, site);
    }
    if (result == NATIVE_NOT_COMPILED) {
        compile_rows_at(modules, pc);
        result = modules_lookup(modules, pc, site);
    }
    return result == NATIVE_NOT_COMPILED ? NATIVE_NO_RULE : result;
}

enum native_lookup modules_resolve_since(struct modules *modules, uint32_t stamp, uintptr_t pc,
                                         struct native_site *site) {
    enum native_lookup result = modules_resolve(modules, pc, site);
    if (result == NATIVE_NO_MODULE || site->witness_address == 0)
        return result;
    pthread_mutex_lock(&modules->lock);
    module_table_refresh(modules);
    const struct module *module = module_table_find(modules->table, pc);
    bool was_there = module && module->id == site->address.module &&
                     (int32_t)(module->settled_stamp - stamp) <= 0;
    pthread_mutex_unlock(&modules->lock);
    return was_there ? result : NATIVE_NO_MODULE;
}

const char *modules_problem(const struct modules *modules) {
    return modules->problem.text[0] ? modules->problem.text : NULL;
}

/* The newest with that id; failing that, the same library under another name. */
static struct module *find_by_id(struct modules *modules, uint32_t id) {
    struct module *found = NULL;
    pthread_mutex_lock(&modules->lock);
    for (struct module *module = modules->all; module; module = module->next) {
        if (module->id == id || (!found && (module->id ^ id) <= ID_NAME_MASK))
            found = module;
        if (module->id == id)
            break;
    }
    pthread_mutex_unlock(&modules->lock);
    return found;
}

/* An index stays once it is built: two that pushed each other out would be built for every name. */
static void offer_room_for_index(struct modules *modules, struct module *module) {
    pthread_mutex_lock(&modules->lock);
    symbols_limit_index(module->symbols, module_table_room(modules));
    pthread_mutex_unlock(&modules->lock);
}

static void charge_symbols(struct modules *modules, struct module *module) {
    pthread_mutex_lock(&modules->lock);
    module->symbol_bytes = symbols_lasting_memory(module->symbols);
    pthread_mutex_unlock(&modules->lock);
    keep_to_limit(modules);
}

static const char unknown_file_name[] = "[unloaded]";

void modules_append_name(struct modules *modules, struct native_address address,
                         struct buffer *name) {
    struct module *module = find_by_id(modules, address.module);
    if (!module) {
        buffer_printf(name, "%s+0x%" PRIx32, unknown_file_name, address.offset);
        return;
    }
    const struct loaded_object *object = &module->library.object;
    uint64_t start = object->layout.code.start;
    uint64_t linked_address = start + (uint32_t)(address.offset - start);
    struct reader image = reader_of_loaded_object(object);
    struct file file;
    struct file_image file_image = {&file.reader, &object->layout};
    uint8_t byte;
    bool uses_file = !module->is_permanent && !reader_read(&image, start, &byte, sizeof byte) &&
                     file_open_library(&file, &module->library);
    if (uses_file)
        image = reader_of_file_image(&file_image);
    size_t before = symbols_memory(module->symbols);
    if (!symbols_have_index(module->symbols))
        offer_room_for_index(modules, module);
    struct peek_copies *copies = begin_reading(module);
    function_name_append(name, module->symbols, &image, object, module->file_name, linked_address);
    peek_end_reuse(copies);
    if (uses_file)
        file_close(&file);
    modules->has_left_out_names |= symbols_lack_room(module->symbols);
    if (symbols_memory(module->symbols) != before)
        charge_symbols(modules, module);
}

const char *modules_file_name(struct modules *modules, uint32_t id) {
    const struct module *module = find_by_id(modules, id);
    return module ? module->file_name : unknown_file_name;
}

/* Needs the lock. */
static struct module *find_holder(struct modules *modules, uintptr_t inside) {
    module_table_refresh(modules);
    struct module *module = modules->all;
    while (module && !(module->is_loaded && object_holds(&module->library.object, inside)))
        module = module->next;
    return module;
}

struct pinned_module modules_pin(struct modules *modules, uintptr_t inside) {
    struct pinned_module pinned = {0};
    pthread_mutex_lock(&modules->lock);
    struct module *module = find_holder(modules, inside);
    if (module && module->is_permanent) {
        const struct loaded_object *object = &module->library.object;
        struct extent code = object->layout.code;
        module->is_pinned = true;
        pinned = (struct pinned_module){object->bias + code.start,
                                        code.size,
                                        {module->id, (uint32_t)code.start},
                                        module->pieces};
    }
    pthread_mutex_unlock(&modules->lock);
    return pinned;
}

bool modules_find_symbols(struct modules *modules, uintptr_t inside, struct symbol_query *queries,
                          size_t count) {
    pthread_mutex_lock(&modules->lock);
    struct module *module = find_holder(modules, inside);
    pthread_mutex_unlock(&modules->lock);
    if (!module)
        return false;
    symbols_find(module->symbols, queries, count);
    bool has_all = true;
    for (size_t i = 0; i < count; i++) {
        has_all &= queries[i].address != 0;
        queries[i].address += queries[i].address ? module->library.object.bias : 0;
    }
    return has_all;
}

uintptr_t modules_find_symbol(struct modules *modules, uintptr_t inside, const char *name) {
    struct symbol_query query = {.name = name};
    modules_find_symbols(modules, inside, &query, 1);
    return query.address;
}
