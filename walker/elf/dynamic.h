/* An object's dynamic section: its exported symbols and its imports. Not for signal handlers. */
#pragma once

#include "walker/elf/loader.h"
#include "walker/elf/symbol_table.h"

/* `image` reads the object by address, from memory or from its file. */
bool dynamic_symbol_table(const struct reader *image, const struct loaded_object *object,
                          struct symbol_table *table);

/* The name of the function whose address the loader stores at `slot`. For an indirect function of
 * the object's own, the name is empty and `resolver` is set. */
bool dynamic_import_name(const struct reader *image, const struct loaded_object *object,
                         uint64_t slot, char *name, size_t capacity, uint64_t *resolver);

/* Where the loader stores the address of `name`; 0 if it is not imported. */
uint64_t dynamic_import_slot(const struct reader *image, const struct loaded_object *object,
                             const char *name);

struct relocation {
    uint64_t slot;
    const char *name;
    bool is_call;    /* only calls go through it, and it may be bound lazily */
    bool is_defined; /* the object has a symbol of that name itself */
};

/* Visits each place where the loader stores a symbol's address. The object must stay loaded. */
void dynamic_visit_relocations(const struct loaded_object *object,
                               void (*visit)(void *context, const struct relocation *relocation),
                               void *context);
