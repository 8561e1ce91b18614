/* The insides of `struct modules`, shared by the files that implement modules.h. */
#pragma once

#include "walker/dwarf/piece.h"
#include "walker/elf/symbols.h"
#include "walker/modules/modules.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    READER_STRIPES = 8,
    REQUEST_SLOTS = 128,
    /* An id's low bits come from the file's name, and the rest from its contents. */
    ID_NAME_MASK = 0xff,
};

struct module {
    struct retired link;
    uint32_t id;
    bool is_permanent;
    struct library library;
    const char *file_name; /* as it is shown */

    /* Under the lock. */
    struct module *next;
    bool is_loaded;
    bool is_pinned;
    bool is_listed;          /* by the listing that is being compared */
    uint32_t settled_stamp;  /* nothing else has been at its address since this stamp */
    uint64_t unloaded_round; /* the count of updates when it went */
    size_t kept_bytes;       /* what keeping its symbols took */
    size_t symbol_bytes;     /* that, and their index */
    bool holds_descriptor;

    /* The background thread's, once the module is published. */
    struct symbols *symbols;
    size_t row_bytes;
    size_t pinned_bytes; /* of those, what can never be dropped */
    size_t piece_count;
    struct piece *_Atomic pieces[];
};

/* Immutable, and sorted by address. */
struct module_table {
    struct retired link;
    size_t count;
    struct module_range {
        struct extent code; /* as loaded */
        struct module *module;
    } ranges[];
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): writers are kept apart on purpose. */
struct modules {
    /* Lookups in progress. Replaced memory is freed once each count has been seen at zero. */
    struct {
        _Alignas(CACHE_LINE) atomic_uint count;
    } readers[READER_STRIPES];

    /* Addresses whose rows are wanted. One that is overwritten is asked for again. */
    _Atomic uintptr_t requests[REQUEST_SLOTS];
    atomic_bool has_requests;

    _Alignas(CACHE_LINE) struct module_table *_Atomic table;
    _Atomic uint32_t stamp;

    /* Threads that load libraries add modules and mark them as unloaded; only the background thread
     * frees one. Nothing that needs the loader's main lock happens under this one. */
    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    struct module *all; /* newest first */
    struct loader_counts counts;
    uint64_t round;
    size_t unloaded_count;
    struct retired *retired;
    size_t memory_limit;
    struct debug_folders debug_folders; /* never changes */

    /* The background thread's. */
    struct cfi_reader *cfi;
    struct error problem;
    size_t bytes_after_drop;
    bool has_left_out_names;
};

/* A pinned module's rows are read without being counted as a lookup, so they can never be freed.
 * All other pieces carry this tag, and so do its own once they have their share of memory. */
#define PIECE_MAY_GO ((uintptr_t)1)

static inline struct piece *piece_untagged(const struct piece *piece) {
    return (struct piece *)((uintptr_t)piece & ~PIECE_MAY_GO);
}

static inline size_t module_own_memory(const struct module *module) {
    return sizeof *module + module->piece_count * sizeof module->pieces[0] +
           sizeof(struct module_range);
}

/* Signal-safe. */
static inline struct module *module_table_find(const struct module_table *table, uintptr_t pc) {
    const struct module_range *range = table->ranges;
    for (size_t count = table->count; count > 1; count -= count / 2) {
        if (range[count / 2].code.start <= pc)
            range += count / 2;
    }
    return table->count > 0 && extent_holds(range->code, pc) ? range->module : NULL;
}

/* The rest needs the lock. */

/* Brings the table up to date with the loader. If memory is short, a later call tries again. */
void module_table_refresh(struct modules *modules);

/* What may still be spent on indexes and copies of symbols. */
size_t module_table_room(const struct modules *modules);

/* Frees `link`'s memory once no lookup can be reading it. It must be out of their reach already. */
void module_table_retire(struct modules *modules, struct retired *link);
void module_table_reclaim(struct modules *modules);

/* Retires a module that is in no list or table, and has no rows. */
void module_retire(struct modules *modules, struct module *module);
