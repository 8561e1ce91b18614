/* JFR's numbers, strings and records. Not signal-safe. */
#pragma once

#include "support/buffer.h"

#include <string.h>

/* Seven bits a byte, lowest first, except that a ninth byte holds eight. */
static inline void jfr_append_number(struct buffer *out, uint64_t value) {
    unsigned char bytes[9];
    size_t size = 0;
    for (; value >= 0x80 && size < 8; value >>= 7)
        bytes[size++] = (unsigned char)(value | 0x80);
    bytes[size++] = (unsigned char)value;
    buffer_append(out, bytes, size);
}

#define JFR_APPEND_NUMBERS(out, ...)                                                               \
    do {                                                                                           \
        const uint64_t numbers[] = {__VA_ARGS__};                                                  \
        for (size_t number = 0; number < COUNT_OF(numbers); number++)                              \
            jfr_append_number(out, numbers[number]);                                               \
    } while (0)

static inline void jfr_append_string(struct buffer *out, const void *text, size_t size) {
    enum {
        ENCODING_UTF8 = 3
    };
    JFR_APPEND_NUMBERS(out, ENCODING_UTF8, size);
    buffer_append(out, text, size);
}

static inline void jfr_append_text(struct buffer *out, const char *text) {
    jfr_append_string(out, text, strlen(text));
}

/* A record starts with its size, which counts its own bytes too. */
static inline void jfr_append_record_size(struct buffer *out, size_t body_size) {
    size_t own_size = 1;
    while ((body_size + own_size) >> (7 * own_size))
        own_size++;
    jfr_append_number(out, body_size + own_size);
}

/* Empties `body`, and passes on its failure. */
static inline void jfr_move_record(struct buffer *out, struct buffer *body) {
    jfr_append_record_size(out, body->size);
    buffer_append(out, body->data, body->size);
    out->failed |= body->failed;
    buffer_truncate(body, 0);
}
