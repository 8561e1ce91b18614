/* Prefix codes as DEFLATE (RFC 1951) defines them. Not signal-safe. */
#pragma once

#include "support/common.h"

enum {
    HUFFMAN_MAX_SYMBOLS = 286,
    HUFFMAN_MAX_BITS = 15,
};

struct huffman_code {
    uint16_t bits; /* reversed, so that they can be sent lowest first */
    uint8_t size;  /* 0 for a symbol that does not occur */
};

/* Makes a complete code, of at least two symbols, in which none is longer than `max_bits`. */
void huffman_build(const uint32_t *frequencies, size_t count, unsigned max_bits,
                   struct huffman_code *codes);
