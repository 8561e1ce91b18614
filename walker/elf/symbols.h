/* A library's symbols, from the best place that has them: its file, a debug file, or its exports in
 * memory. Not for signal handlers. */
#pragma once

#include "support/buffer.h"
#include "walker/elf/files.h"
#include "walker/elf/symbol_table.h"

struct symbols;

/* Reads nothing yet. `library` and `folders` must outlive the result. NULL if out of memory. */
struct symbols *symbols_new(const struct library *library, const struct debug_folders *folders);
void symbols_free(struct symbols *symbols);

size_t symbols_memory(const struct symbols *symbols);
/* The part of that which symbols_forget_names() does not free. */
size_t symbols_lasting_memory(const struct symbols *symbols);
void symbols_forget_names(struct symbols *symbols);

/* The first name asked for builds an index. While that would take more than `bytes`, the symbols
 * lack room, and name nothing. */
void symbols_limit_index(struct symbols *symbols, size_t bytes);
bool symbols_have_index(const struct symbols *symbols);
bool symbols_lack_room(const struct symbols *symbols);

/* Makes the symbols outlive their file: by a copy if they take at most `largest_copy` bytes, and
 * else, if that is allowed, by keeping the file open. */
void symbols_keep(struct symbols *symbols, size_t largest_copy, bool may_hold_descriptor);
bool symbols_hold_descriptor(const struct symbols *symbols);

/* Appends the demangled name of the function that is known to hold `address`, if there is one. */
bool symbols_append_name(struct symbols *symbols, uint64_t address, struct buffer *name);

/* See symbol_index_name() and symbol_table_find(). */
bool symbols_name(struct symbols *symbols, uint64_t address, uint64_t floor,
                  char name[LONGEST_SYMBOL]);
void symbols_find(struct symbols *symbols, struct symbol_query *queries, size_t count);
