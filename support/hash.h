/* Fast hashes for tables, not for secrets. The same on every CPU. Signal-safe. */
#pragma once

#include "support/wide.h"

#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_word(uint64_t word) {
    struct wide product =
        wide_product(word ^ UINT64_C(0x2545f4914f6cdd1d), UINT64_C(0x9e3779b97f4a7c15));
    return product.low ^ product.high;
}

/* The next random number. After one round, those of a counter would still follow a pattern. */
static inline uint64_t hash_draw(uint64_t *counter) {
    return hash_word(hash_word((*counter)++));
}

static inline uint64_t hash_bytes(const void *bytes, size_t size) {
    const unsigned char *at = bytes;
    uint64_t hash = hash_word(size);
    uint64_t word = 0;
    for (; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = hash_word(hash ^ le64toh(word));
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | *at++;
    return hash_word(hash ^ word);
}
