/* Remembers demangled names by where their functions start. Each window names its frames anew, and
 * reading one from the file takes a dozen system calls. Not signal-safe. */
#pragma once

#include "support/arena.h"

/* Zero-initialised is empty. */
struct name_cache {
    struct cached_name *slots;
    size_t capacity;
    size_t count;
    struct arena texts;
};

/* NULL if it is not there. Valid until the cache is next changed. */
const char *name_cache_find(const struct name_cache *cache, uint32_t start);

/* Forgets all the others if it is full, and this one if memory is short. */
void name_cache_add(struct name_cache *cache, uint32_t start, const char *name);

void name_cache_free(struct name_cache *cache);
size_t name_cache_memory(const struct name_cache *cache);
