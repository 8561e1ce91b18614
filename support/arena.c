#include "support/arena.h"

#include <stdlib.h>

enum {
    FIRST_BLOCK = 1024,
    LARGEST_BLOCK = 32 * 1024
};

struct arena_block {
    struct arena_block *older;
    size_t size;
    unsigned char bytes[];
};

void *arena_take(struct arena *arena, size_t size) {
    size = align_up(size, sizeof(void *));
    if (!arena->newest || size > arena->free_in_newest) {
        size_t block_size = larger(size, smaller(larger(arena->size, FIRST_BLOCK), LARGEST_BLOCK));
        struct arena_block *block = malloc(sizeof *block + block_size);
        if (!block)
            return NULL;
        block->older = arena->newest;
        block->size = block_size;
        *arena = (struct arena){block, block_size, arena->size + block_size};
    }
    void *taken = arena->newest->bytes + arena->newest->size - arena->free_in_newest;
    arena->free_in_newest -= size;
    return taken;
}

void arena_free(struct arena *arena) {
    while (arena->newest) {
        struct arena_block *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
    *arena = (struct arena){0};
}
