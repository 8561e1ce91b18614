/* An array of items of one size, which can be found by a part of their bytes. Its owner decides
 * when it grows. Not signal-safe. */
#pragma once

#include "support/common.h"

#include <string.h>

/* Empty with only the last three set. Without a `key_size` it is a plain array. */
struct table {
    void *items;
    size_t count, capacity;
    uint32_t *slots; /* an open hash table of places */
    size_t slot_count;
    uint8_t item_size, key_offset, key_size;
};

/* The key is the fields from `first` to `last`, which must have no padding between them. */
#define KEYED_TABLE(type, first, last)                                                             \
    {                                                                                              \
        .item_size = sizeof(type), .key_offset = offsetof(type, first),                            \
        .key_size = offsetof(type, last) + sizeof(((type *)0)->last) - offsetof(type, first)       \
    }

void table_free(struct table *table);
/* What it would take with that capacity. */
size_t table_bytes(const struct table *table, size_t capacity);
/* To at least its count, and not 0. Without memory it stays as it was. */
bool table_resize(struct table *table, size_t capacity);
/* There must be room. */
void table_put(struct table *table, const void *item);
/* 1 more than the index of the item that has this one's key, or 0. */
uint32_t table_place_of(const struct table *table, const void *item);
/* After its items have been rewritten. */
void table_reindex(struct table *table);

static inline void *table_item(const struct table *table, size_t index) {
    return (char *)table->items + index * table->item_size;
}

/* NULL if no item has this one's key. */
static inline void *table_find(const struct table *table, const void *item) {
    uint32_t place = table_place_of(table, item);
    return place ? table_item(table, place - 1) : NULL;
}
