/* Codes literals and matches as DEFLATE blocks (RFC 1951). Not signal-safe. */
#pragma once

#include "output/sink.h"

enum {
    DEFLATE_MIN_MATCH = 3,
    DEFLATE_MAX_MATCH = 258,
    DEFLATE_MAX_DISTANCE = 32768,
    DEFLATE_BLOCK_TOKENS = 8192,
};

struct deflate_token {
    uint16_t value;    /* a match's length, or a literal */
    uint16_t distance; /* 0 for a literal */
};

/* Zero-initialised but for `sink`. */
struct deflate_blocks {
    struct sink *sink;
    uint64_t bits;
    unsigned bit_count;
    size_t byte_count;
    size_t token_count;
    struct deflate_token tokens[DEFLATE_BLOCK_TOKENS];
    unsigned char bytes[16384];
};

void deflate_blocks_flush(struct deflate_blocks *blocks, bool is_last);

static inline void deflate_blocks_add(struct deflate_blocks *blocks, size_t value,
                                      size_t distance) {
    blocks->tokens[blocks->token_count++] =
        (struct deflate_token){(uint16_t)value, (uint16_t)distance};
    if (blocks->token_count == DEFLATE_BLOCK_TOKENS)
        deflate_blocks_flush(blocks, false);
}
