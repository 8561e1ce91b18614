/* The anonymous mappings that were seen being made. Unlike a block from malloc, one can go in
 * parts. These run inside other people's mmap and munmap: they allocate nothing and keep errno. */
#pragma once

#include "support/common.h"

/* Before the rest. */
void mappings_open(void);

/* `block` is the number of its sample's block, or 0. It is ended if there is no room. */
void mappings_add(const void *start, size_t size, uint32_t block);
void mappings_remove(const void *start, size_t size);

typedef void *remap_function(void *old, size_t old_size, size_t size, int flags, ...);
/* Calls `remap` and, if that succeeds, removes the old range before anyone can add it anew. */
void *mappings_remap(remap_function *remap, void *old, size_t old_size, size_t size, int flags,
                     void *wanted, bool *was_anonymous);

size_t mappings_memory(void);
