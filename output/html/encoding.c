#include "output/html/encoding.h"

#include "support/utf8.h"

#include <string.h>

enum {
    DIGIT_BITS = 5,
    DIGIT_BASE = 1 << DIGIT_BITS,
};

/* The first half ends a number; the second half says that more digits follow. */
static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_";

static unsigned digit_value(char digit) {
    if (digit == '-' || digit == '_')
        return digit == '-' ? 62 : 63;
    if (digit >= 'a')
        return digit - 'a' + 36;
    return digit >= 'A' ? digit - 'A' + 10 : digit - '0';
}

void html_pack_number(struct buffer *out, uint64_t number) {
    for (; number >= DIGIT_BASE; number >>= DIGIT_BITS)
        buffer_append_byte(out, digits[DIGIT_BASE + number % DIGIT_BASE]);
    buffer_append_byte(out, digits[number]);
}

uint64_t html_unpack_number(const char **cursor) {
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += DIGIT_BITS) {
        unsigned value = digit_value(*(*cursor)++);
        number |= (uint64_t)(value % DIGIT_BASE) << shift;
        if (value < DIGIT_BASE)
            return number;
    }
}

void html_append_string(struct buffer *out, const char *text) {
    buffer_append_byte(out, '"');
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t character;
        text += utf8_decode(text, end - text, &character);
        if (character < ' ' || character == '"' || character == '\\' || character == '<')
            buffer_printf(out, "\\u%04x", character);
        else
            utf8_append(out, character);
    }
    buffer_append_byte(out, '"');
}
