#include "support/table.h"

#include "support/hash.h"

#include <stdlib.h>

enum {
    FEWEST_SLOTS = 16
};

void table_free(struct table *table) {
    free(table->items);
    free(table->slots);
}

/* The slot that holds an item with the same key, or else the free one where it belongs. */
static uint32_t *slot_for(const struct table *table, const void *item) {
    const char *key = (const char *)item + table->key_offset;
    for (size_t at = hash_bytes(key, table->key_size);; at++) {
        uint32_t *slot = &table->slots[at & (table->slot_count - 1)];
        if (*slot == 0 || memcmp((char *)table_item(table, *slot - 1) + table->key_offset, key,
                                 table->key_size) == 0)
            return slot;
    }
}

uint32_t table_place_of(const struct table *table, const void *item) {
    return table->slots ? *slot_for(table, item) : 0;
}

void table_put(struct table *table, const void *item) {
    memcpy(table_item(table, table->count++), item, table->item_size);
    if (table->slots)
        *slot_for(table, item) = (uint32_t)table->count;
}

void table_reindex(struct table *table) {
    if (!table->slots)
        return;
    memset(table->slots, 0, table->slot_count * sizeof *table->slots);
    for (size_t i = 0; i < table->count; i++)
        *slot_for(table, table_item(table, i)) = (uint32_t)i + 1;
}

static size_t slots_for(const struct table *table, size_t capacity) {
    size_t count = table->key_size && capacity ? FEWEST_SLOTS : 0;
    while (count > 0 && count < capacity + capacity / 3 + 1)
        count *= 2;
    return count;
}

size_t table_bytes(const struct table *table, size_t capacity) {
    return capacity * table->item_size + slots_for(table, capacity) * sizeof *table->slots;
}

bool table_resize(struct table *table, size_t capacity) {
    size_t slot_count = slots_for(table, capacity);
    bool needs_slots = slot_count > 0 && slot_count != table->slot_count;
    uint32_t *slots = needs_slots ? malloc(slot_count * sizeof *slots) : NULL;
    void *items = slots || !needs_slots ? realloc(table->items, capacity * table->item_size) : NULL;
    if (!items) {
        free(slots);
        return false;
    }
    table->items = items;
    table->capacity = capacity;
    if (slots) {
        free(table->slots);
        table->slots = slots;
        table->slot_count = slot_count;
        table_reindex(table);
    }
    return true;
}
