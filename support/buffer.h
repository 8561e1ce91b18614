/* Growable bytes and arrays. */
#pragma once

#include "support/common.h"

/* Zero-initialised is empty. A failed allocation sets `failed` and makes further appends do
 * nothing, so that a writer checks once, at the end. Once allocated, `data` ends in a NUL. */
struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Makes room for `extra` bytes after `size`, and a NUL. */
bool buffer_reserve(struct buffer *buffer, size_t extra);
void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_append_byte(struct buffer *buffer, unsigned char byte);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_truncate(struct buffer *buffer, size_t size);
void buffer_free(struct buffer *buffer);

/* Grows the array that `array_address` points to until it holds `needed` items. New items are not
 * initialised. On failure the array is unchanged. */
bool array_reserve(void *array_address, size_t *capacity, size_t needed, size_t item_size);
/* The same, but new items are zeros. */
bool array_grow_zeroed(void *array_address, size_t *capacity, size_t needed, size_t item_size);
