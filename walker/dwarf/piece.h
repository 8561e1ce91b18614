/* The unwind rows of one small piece of a module's code. */
#pragma once

#include "walker/dwarf/cfi_reader.h"

enum {
    PIECE_SIZE = 4096
};

/* What handlers may still be reading when it is replaced. Such memory starts with this link. */
struct retired {
    struct retired *next;
};

/* Immutable. A row lasts until the next one starts, and the first starts at 0. The starts are kept
 * apart from the rules, so that a search reads few cache lines. */
struct piece {
    struct retired link;
    size_t count;
    uint16_t starts[]; /* from the piece's start. Then come the rules */
};

/* Not signal-safe. `code` is at most PIECE_SIZE bytes. Without `cfi` only stubs get rules.
 * NULL if out of memory or if `image` cannot be read. Release it with free(). */
struct piece *piece_compile(struct cfi_reader *cfi, const struct reader *image,
                            const struct layout *layout, struct extent code);

static inline size_t piece_rules_offset(size_t count) {
    return align_up(sizeof(struct piece) + count * sizeof(uint16_t), _Alignof(struct unwind_rule));
}

static inline size_t piece_size(size_t count) {
    return piece_rules_offset(count) + count * sizeof(struct unwind_rule);
}

static inline size_t piece_memory(const struct piece *piece) {
    return piece_size(piece->count);
}

/* Signal-safe. */
static inline struct unwind_rule piece_find(const struct piece *piece, size_t offset) {
    const char *bytes = (const char *)piece;
    __builtin_prefetch(bytes + CACHE_LINE);
    __builtin_prefetch(bytes + 2 * (size_t)CACHE_LINE);
    size_t row = 0;
    for (size_t count = piece->count; count > 1; count -= count / 2)
        row += piece->starts[row + count / 2] <= offset ? count / 2 : 0;
    return ((const struct unwind_rule *)(bytes + piece_rules_offset(piece->count)))[row];
}
