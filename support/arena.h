/* Memory that never moves, and is freed all at once. */
#pragma once

#include "support/common.h"

/* Zero-initialised is empty. */
struct arena {
    struct arena_block *newest;
    size_t free_in_newest;
    size_t size; /* of all its blocks */
};

/* Aligned for pointers. NULL if out of memory. */
void *arena_take(struct arena *arena, size_t size);
void arena_free(struct arena *arena);
