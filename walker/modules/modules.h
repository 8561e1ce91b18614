/* The process's ELF modules, their unwind rows and their symbols. */
#pragma once

#include "support/buffer.h"
#include "walker/dwarf/rule.h"

struct modules;
struct piece;
struct symbol_query;

/* Stays meaningful after the module is unloaded. An id comes from a library's contents and
 * name, so it is neither small nor 0, and never stands for other code. */
struct native_address {
    uint32_t module;
    uint32_t offset;
};

struct native_site {
    struct native_address address;
    struct unwind_rule rule;
    /* The site holds while peek32(witness_address) == witness. 0 if the module is never unloaded.
     */
    uintptr_t witness_address;
    uint32_t witness;
};

enum native_lookup {
    NATIVE_FOUND,
    NATIVE_NO_RULE,      /* `address` and the witness are set; the code has no unwind information */
    NATIVE_NOT_COMPILED, /* the same are set; the rows are now asked for */
    NATIVE_NO_MODULE,    /* in no module that is known yet */
};

/* Signal-safe, from any thread. For a return address, pass the address less one. */
enum native_lookup modules_lookup(struct modules *modules, uintptr_t pc, struct native_site *site);

/* Signal-safe. Changes when an unload is noticed. A library without a build id has a witness that
 * its successor may share, so a cache should then drop the sites that have one. */
uint32_t modules_stamp(const struct modules *modules);

/* A module that is never unloaded and keeps its rows, so that they can be read at little cost. */
struct pinned_module {
    uintptr_t code_start;
    size_t code_size; /* 0 if there is no such module */
    struct native_address first_address;
    struct piece *_Atomic const *pieces;
};

/* Signal-safe. */
static inline bool pinned_module_holds(const struct pinned_module *module, uintptr_t pc) {
    return pc - module->code_start < module->code_size;
}

/* Signal-safe. As modules_lookup() for a pc that it holds, but false unless a rule is at hand. */
bool pinned_module_lookup(const struct pinned_module *module, uintptr_t pc,
                          struct native_site *site);

/* Not signal-safe, from any thread: pins the module that holds `inside`, if that can be done. */
struct pinned_module modules_pin(struct modules *modules, uintptr_t inside);

/* Not signal-safe, from any thread: makes a library's symbols outlive its file. */
void modules_library_loaded(struct modules *modules);

/* The rest is for one background thread at a time. */

/* Lists the modules, and compiles nothing. NULL if out of memory. */
struct modules *modules_new(void);
void modules_free(struct modules *modules);

/* Notices loads and unloads, compiles the rows that lookups asked for, and frees what is no longer
 * needed. Cheap when there is nothing to do. Call it before each round of draining. */
void modules_update(struct modules *modules);

/* As modules_lookup(), but first does whatever is needed, so never NATIVE_NOT_COMPILED. */
enum native_lookup modules_resolve(struct modules *modules, uintptr_t pc, struct native_site *site);

/* As modules_resolve(), for a pc that was sampled when modules_stamp() gave `stamp`. Says
 * NATIVE_NO_MODULE if another library may have been at that address then. */
enum native_lookup modules_resolve_since(struct modules *modules, uint32_t stamp, uintptr_t pc,
                                         struct native_site *site);

/* Why no native code can be unwound, in one line for the user; NULL while nothing is wrong. */
const char *modules_problem(const struct modules *modules);

/* Appends the function's demangled name without parameters, or `libfoo.so+0x1a40`. */
void modules_append_name(struct modules *modules, struct native_address address,
                         struct buffer *name);

/* The module's file name, without its folder. Valid until the next modules_update(). */
const char *modules_file_name(struct modules *modules, uint32_t module);

/* The address of a symbol, static ones included, in the module that holds `inside`; 0 if none. */
uintptr_t modules_find_symbol(struct modules *modules, uintptr_t inside, const char *name);
/* The same for a few at once, which is much faster. Says whether all were found. */
bool modules_find_symbols(struct modules *modules, uintptr_t inside, struct symbol_query *queries,
                          size_t count);

size_t modules_memory(struct modules *modules);

enum {
    LEAST_MODULES_MEMORY = 1 << 20
};

/* Bounds modules_memory() from now on. Rows and names are dropped and made again, which costs only
 * time. A library whose symbols find no room has its functions named by their offsets. */
void modules_limit_memory(struct modules *modules, size_t bytes);
/* Whether that has happened. */
bool modules_have_left_out_names(const struct modules *modules);
