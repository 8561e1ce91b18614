#include "support/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool array_reserve(void *array_address, size_t *capacity, size_t needed, size_t item_size) {
    if (needed <= *capacity)
        return true;
    size_t grown = larger(larger(needed, 16), *capacity + *capacity / 2);
    void *array;
    memcpy(&array, array_address, sizeof array);
    array = grown <= SIZE_MAX / item_size ? realloc(array, grown * item_size) : NULL;
    if (!array)
        return false;
    memcpy(array_address, &array, sizeof array);
    *capacity = grown;
    return true;
}

bool buffer_reserve(struct buffer *buffer, size_t extra) {
    if (buffer->failed || extra >= SIZE_MAX - buffer->size ||
        !array_reserve(&buffer->data, &buffer->capacity, buffer->size + extra + 1, 1)) {
        buffer->failed = true;
        return false;
    }
    buffer->data[buffer->size] = '\0';
    return true;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size) {
    if (!buffer_reserve(buffer, size) || size == 0)
        return;
    memcpy(buffer->data + buffer->size, bytes, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void buffer_append_text(struct buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

void buffer_append_byte(struct buffer *buffer, unsigned char byte) {
    buffer_append(buffer, &byte, 1);
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0 || !buffer_reserve(buffer, (size_t)length)) {
        buffer->failed = true;
        return;
    }
    va_start(arguments, format);
    vsnprintf(buffer->data + buffer->size, (size_t)length + 1, format, arguments);
    va_end(arguments);
    buffer->size += (size_t)length;
}

void buffer_truncate(struct buffer *buffer, size_t size) {
    if (size < buffer->size) {
        buffer->size = size;
        buffer->data[size] = '\0';
    }
}

void buffer_free(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}

bool array_grow_zeroed(void *array_address, size_t *capacity, size_t needed, size_t item_size) {
    size_t old = *capacity;
    if (needed <= old)
        return true;
    if (!array_reserve(array_address, capacity, needed, item_size))
        return false;
    char *array;
    memcpy(&array, array_address, sizeof array);
    memset(array + old * item_size, 0, (*capacity - old) * item_size);
    return true;
}
