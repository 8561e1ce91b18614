/* A short text that a handler can read even if it has interrupted the writer. For one writer at a
 * time. All signal-safe. */
#pragma once

#include "support/common.h"

#include <stdatomic.h>
#include <string.h>

enum {
    TEXT_CELL_SIZE = 252
};

/* Zero-initialised is empty. The last byte of each version stays NUL. */
struct text_cell {
    atomic_uint current;
    char versions[2][TEXT_CELL_SIZE];
};

static inline const char *text_cell_get(const struct text_cell *cell) {
    return cell->versions[atomic_load_explicit(&cell->current, memory_order_acquire)];
}

static inline void text_cell_clear(struct text_cell *cell) {
    cell->versions[cell->current][0] = '\0';
}

/* A text that is too long is cut between two UTF-8 characters. */
static inline void text_cell_set(struct text_cell *cell, const char *text) {
    unsigned spare = !atomic_load_explicit(&cell->current, memory_order_relaxed);
    size_t size = strnlen(text, TEXT_CELL_SIZE - 1);
    while (size > 0 && (text[size] & 0xc0) == 0x80)
        size--;
    memcpy(cell->versions[spare], text, size);
    cell->versions[spare][size] = '\0';
    atomic_store_explicit(&cell->current, spare, memory_order_release);
}
