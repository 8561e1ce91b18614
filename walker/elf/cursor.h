/* Parses bytes that nobody vouches for. A read past the end gives 0 and sets `failed`. */
#pragma once

#include "support/common.h"

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size) {
    return (struct cursor){.at = bytes, .end = (const uint8_t *)bytes + size};
}

static inline size_t cursor_left(const struct cursor *cursor) {
    return (size_t)(cursor->end - cursor->at);
}

static inline bool cursor_skip(struct cursor *cursor, uint64_t size) {
    cursor->failed |= size > cursor_left(cursor);
    cursor->at = cursor->failed ? cursor->end : cursor->at + size;
    return !cursor->failed;
}

/* A number of up to 8 bytes, in the host's byte order. */
static inline uint64_t cursor_number(struct cursor *cursor, size_t size) {
    const uint8_t *bytes = cursor->at;
    uint64_t value = 0;
    if (cursor_skip(cursor, size)) {
        for (size_t i = 0; i < size; i++)
            value = value << 8 | bytes[__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? i : size - 1 - i];
    }
    return value;
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cursor_number(cursor, 1);
        value |= (byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        return is_signed && (byte & 0x40) && shift < 57 ? value | UINT64_MAX << (shift + 7) : value;
    }
    cursor->failed = true;
    return 0;
}
