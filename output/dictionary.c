#include "output/dictionary.h"

#include "support/hash.h"

#include <stdlib.h>

struct byte_cursor dictionary_entry(const struct dictionary *dictionary, size_t number) {
    size_t start = number > 0 ? dictionary->ends[number - 1] : 0;
    return (struct byte_cursor){(const unsigned char *)dictionary->bytes.data + start,
                                dictionary->ends[number] - start, false};
}

static uint32_t *find_slot(const struct dictionary *dictionary, const void *bytes, size_t size) {
    for (size_t at = hash_bytes(bytes, size);; at++) {
        uint32_t *slot = &dictionary->slots[at & (dictionary->slot_count - 1)];
        if (!*slot)
            return slot;
        struct byte_cursor entry = dictionary_entry(dictionary, *slot - 1);
        if (entry.left == size && (size == 0 || memcmp(entry.at, bytes, size) == 0))
            return slot;
    }
}

static bool grow_slots(struct dictionary *dictionary) {
    size_t count = larger(2 * dictionary->slot_count, 64);
    uint32_t *slots = calloc(count, sizeof *slots);
    if (!slots)
        return false;
    free(dictionary->slots);
    dictionary->slots = slots;
    dictionary->slot_count = count;
    for (size_t number = 0; number < dictionary->count; number++) {
        struct byte_cursor entry = dictionary_entry(dictionary, number);
        *find_slot(dictionary, entry.at, entry.left) = (uint32_t)number + 1;
    }
    return true;
}

static bool make_room(struct dictionary *dictionary, size_t size) {
    return !dictionary->bytes.failed && buffer_reserve(&dictionary->bytes, size) &&
           array_reserve(&dictionary->ends, &dictionary->capacity, dictionary->count + 1,
                         sizeof *dictionary->ends) &&
           (2 * dictionary->count < dictionary->slot_count || grow_slots(dictionary));
}

uint32_t dictionary_take(struct dictionary *dictionary, struct buffer *entry) {
    uint32_t number = 0;
    if (entry->failed || !make_room(dictionary, entry->size)) {
        dictionary->bytes.failed = true;
    } else {
        uint32_t *slot = find_slot(dictionary, entry->data, entry->size);
        if (!*slot) {
            buffer_append(&dictionary->bytes, entry->data, entry->size);
            dictionary->ends[dictionary->count++] = dictionary->bytes.size;
            *slot = (uint32_t)dictionary->count;
        }
        number = *slot - 1;
    }
    buffer_truncate(entry, 0);
    return number;
}

size_t dictionary_size(const struct dictionary *dictionary) {
    return dictionary->bytes.size + dictionary->count * sizeof *dictionary->ends +
           dictionary->slot_count * sizeof *dictionary->slots;
}

void dictionary_free(struct dictionary *dictionary) {
    buffer_free(&dictionary->bytes);
    free(dictionary->ends);
    free(dictionary->slots);
    *dictionary = (struct dictionary){0};
}
