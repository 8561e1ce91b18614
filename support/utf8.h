/* UTF-8. Not signal-safe. */
#pragma once

#include "support/buffer.h"

enum {
    UTF8_REPLACEMENT = 0xfffd
};

/* Reads one character of UTF-8 or of the JVM's modified UTF-8, and returns the bytes used, at
 * least 1. `size` is not 0. Invalid bytes and lone surrogates give UTF8_REPLACEMENT. */
size_t utf8_decode(const char *text, size_t size, uint32_t *character);

void utf8_append(struct buffer *buffer, uint32_t character);

/* C0, DEL, C1, and the line and paragraph separators. */
bool utf8_is_control(uint32_t character);

/* Appends valid UTF-8 on one line, safe for a terminal: each control character becomes `?`. */
void utf8_append_printable(struct buffer *buffer, const char *text, size_t size);
