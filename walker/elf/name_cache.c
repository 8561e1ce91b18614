#include "walker/elf/name_cache.h"

#include "support/hash.h"

#include <stdlib.h>

enum {
    FIRST_CAPACITY = 64,
    MOST_BYTES = 768 << 10
};

struct cached_name {
    const char *text; /* NULL in a free slot */
    uint32_t start;
};

static struct cached_name *slot_for(const struct name_cache *cache, uint32_t start) {
    for (size_t at = hash_word(start);; at++) {
        struct cached_name *slot = &cache->slots[at % cache->capacity];
        if (!slot->text || slot->start == start)
            return slot;
    }
}

const char *name_cache_find(const struct name_cache *cache, uint32_t start) {
    return cache->slots ? slot_for(cache, start)->text : NULL;
}

static bool grow(struct name_cache *cache) {
    struct name_cache grown = *cache;
    grown.capacity = larger(2 * cache->capacity, FIRST_CAPACITY);
    if (!(grown.slots = calloc(grown.capacity, sizeof *grown.slots)))
        return false;
    for (size_t i = 0; i < cache->capacity; i++)
        if (cache->slots[i].text)
            *slot_for(&grown, cache->slots[i].start) = cache->slots[i];
    free(cache->slots);
    *cache = grown;
    return true;
}

void name_cache_add(struct name_cache *cache, uint32_t start, const char *name) {
    if (name_cache_memory(cache) > MOST_BYTES)
        name_cache_free(cache);
    if (2 * cache->count >= cache->capacity && !grow(cache))
        return;
    size_t size = strlen(name) + 1;
    char *text = arena_take(&cache->texts, size);
    if (text) {
        *slot_for(cache, start) = (struct cached_name){memcpy(text, name, size), start};
        cache->count++;
    }
}

void name_cache_free(struct name_cache *cache) {
    free(cache->slots);
    arena_free(&cache->texts);
    *cache = (struct name_cache){0};
}

size_t name_cache_memory(const struct name_cache *cache) {
    return cache->capacity * sizeof *cache->slots + cache->texts.size;
}
