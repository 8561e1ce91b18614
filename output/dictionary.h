/* Numbers distinct strings of bytes from 0, for the tables of constants in JFR and OTLP. An entry
 * is its own encoding, so whatever would be written alike is written once. Not signal-safe. */
#pragma once

#include "support/varint.h"

/* Zero-initialised is empty. A failed allocation sets `bytes.failed`. */
struct dictionary {
    struct buffer bytes;
    size_t *ends;
    size_t count, capacity;
    uint32_t *slots; /* each an entry's number plus 1 */
    size_t slot_count;
};

/* Finds or adds the content of `entry`, and empties it. Gives 0 after a failure of either. */
uint32_t dictionary_take(struct dictionary *dictionary, struct buffer *entry);
struct byte_cursor dictionary_entry(const struct dictionary *dictionary, size_t number);
/* Bytes in use. */
size_t dictionary_size(const struct dictionary *dictionary);
/* Leaves it empty. */
void dictionary_free(struct dictionary *dictionary);
