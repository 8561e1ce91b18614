/* Searches an ELF symbol table where it lies: only addresses are kept in memory, never names. Not
 * for signal handlers. */
#pragma once

#include "walker/elf/layout.h"

enum {
    LONGEST_SYMBOL = 2048 /* longer names are cut */
};

/* Positions for some reader. */
struct symbol_table {
    struct extent symbols;
    struct extent names;
};

struct symbol_index;

/* Indexes the functions in `code`. NULL if out of memory, if the table cannot be read, or if it
 * takes more than `*bytes`, which is then set to what it takes. */
struct symbol_index *symbol_index_new(const struct reader *reader, const struct symbol_table *table,
                                      struct extent code, size_t *bytes);
void symbol_index_free(struct symbol_index *index);
size_t symbol_index_memory(const struct symbol_index *index);

/* Where in the code the function that holds `address` starts, if its symbol has a size. */
bool symbol_index_start(const struct symbol_index *index, uint64_t address, uint32_t *start);

/* Names the function that holds `address`. Assembly functions often have no size; the nearest is
 * taken if it starts at or after `floor`. */
bool symbol_index_name(const struct symbol_index *index, const struct reader *reader,
                       const struct symbol_table *table, uint64_t address, uint64_t floor,
                       char name[LONGEST_SYMBOL]);

struct symbol_query {
    const char *name;  /* of a function or variable */
    uintptr_t address; /* stays 0 if there is none */
};

/* Reads the whole table, so ask for a few names at once. */
void symbol_table_find(const struct reader *reader, const struct symbol_table *table,
                       struct symbol_query *queries, size_t count);
