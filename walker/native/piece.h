/* The unwind rows of one small piece of a module's code. */
#pragma once

#include "walker/native/compiler.h"

enum {
    PIECE_SIZE = 4096
};

/* What handlers may still be reading when it is replaced. Such memory starts with this link. */
struct retired {
    struct retired *next;
};

struct row {
    uint16_t start; /* from the piece's start; the row lasts until the next one */
    struct unwind_rule rule;
} __attribute__((packed, aligned(2)));

/* Immutable. The first row starts at 0. */
struct piece {
    struct retired link;
    size_t count;
    struct row rows[];
};

/* Not signal-safe. `code` is at most PIECE_SIZE bytes. Without a compiler only stubs get rules.
 * NULL if out of memory or if `image` cannot be read. Release it with free(). */
struct piece *piece_compile(struct compiler *compiler, const struct reader *image,
                            const struct layout *layout, struct extent code);

static inline size_t piece_memory(const struct piece *piece) {
    return sizeof *piece + piece->count * sizeof(struct row);
}

/* Signal-safe. */
static inline struct unwind_rule piece_find(const struct piece *piece, size_t offset) {
    const struct row *row = piece->rows;
    for (size_t count = piece->count; count > 1; count -= count / 2) {
        if (row[count / 2].start <= offset)
            row += count / 2;
    }
    return row->rule;
}
