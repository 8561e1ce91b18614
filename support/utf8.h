/* UTF-8. Only the inline functions are signal-safe. */
#pragma once

#include "support/buffer.h"

enum {
    UTF8_REPLACEMENT = 0xfffd
};

/* Reads one character of UTF-8 or of the JVM's modified UTF-8, and returns the bytes used, at
 * least 1. `size` is not 0. Invalid bytes and lone surrogates give UTF8_REPLACEMENT. */
size_t utf8_decode(const char *text, size_t size, uint32_t *character);

/* Writes at most 4 bytes, and returns their end. */
static inline char *utf8_put(char *at, uint32_t character) {
    static const unsigned char lead[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t length = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, character >>= 6)
        at[i] = (char)(0x80 | (character & 0x3f));
    at[0] = (char)(lead[length] | character);
    return at + length;
}

/* One `char` of a Java string as JVMTI would give it: modified UTF-8, in at most 3 bytes, none of
 * them NUL. utf8_decode() joins the surrogates, so the agent needs no converter of UTF-16. */
static inline char *utf8_put_java_char(char *at, uint16_t unit) {
    if (unit != 0)
        return utf8_put(at, unit);
    *at++ = (char)0xc0;
    *at++ = (char)0x80;
    return at;
}

void utf8_append(struct buffer *buffer, uint32_t character);

/* C0, DEL, C1, and the line and paragraph separators. */
bool utf8_is_control(uint32_t character);

/* These append valid UTF-8 on one line. For a terminal, each control character becomes `?`. */
void utf8_append_printable(struct buffer *buffer, const char *text, size_t size);
/* For a name that the agent makes: a control becomes `_`, `;` becomes `|`, and a wide space ` `. */
void utf8_append_new_name(struct buffer *buffer, const char *text, size_t size);
/* For a name that is read, and changed as little as can be: a control or `;` becomes `_`. */
void utf8_append_read_name(struct buffer *buffer, const char *text, size_t size);
