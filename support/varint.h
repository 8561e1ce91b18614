/* Numbers of seven bits a byte, lowest first, as in protocol buffers and our journals, and a reader
 * that cannot leave its bytes. Not signal-safe. */
#pragma once

#include "support/buffer.h"

enum {
    MAX_VARINT_SIZE = 10
};

static inline void varint_append(struct buffer *buffer, uint64_t value) {
    if (buffer->capacity - buffer->size <= MAX_VARINT_SIZE &&
        !buffer_reserve(buffer, MAX_VARINT_SIZE))
        return;
    char *at = buffer->data + buffer->size;
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    *at = '\0';
    buffer->size = (size_t)(at - buffer->data);
}

/* After a failure it is empty and every read gives 0, so that a decoder checks once, at the end. */
struct byte_cursor {
    const unsigned char *at;
    size_t left;
    bool failed;
};

/* Returns false. */
static inline bool byte_cursor_fail(struct byte_cursor *cursor) {
    cursor->failed = true;
    cursor->left = 0;
    return false;
}

/* Passes the next `size` bytes and returns them, or NULL if there are fewer. */
static inline const unsigned char *byte_cursor_take(struct byte_cursor *cursor, uint64_t size) {
    if (cursor->failed || size > cursor->left) {
        byte_cursor_fail(cursor);
        return NULL;
    }
    cursor->at += size;
    cursor->left -= size;
    return cursor->at - size;
}

static inline uint64_t varint_read(struct byte_cursor *cursor) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->left > 0; shift += 7) {
        unsigned char byte = *cursor->at++;
        cursor->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return byte_cursor_fail(cursor);
}

/* Fails for a number above `most`. */
static inline uint64_t varint_read_up_to(struct byte_cursor *cursor, uint64_t most) {
    uint64_t value = varint_read(cursor);
    return value <= most ? value : byte_cursor_fail(cursor);
}
