#include "support/utf8.h"

/* Surrogates and the two-byte NUL pass. Returns 0 for anything else that is not UTF-8. */
static size_t decode_sequence(const unsigned char *bytes, size_t size, uint32_t *character) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size)
        return 0;
    uint32_t value = bytes[0] & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value > 0x10ffff || (value < smallest[length] && !(length == 2 && value == 0)))
        return 0;
    *character = value;
    return length;
}

size_t utf8_decode(const char *text, size_t size, uint32_t *character) {
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80) {
        *character = bytes[0];
        return 1;
    }
    *character = UTF8_REPLACEMENT;
    uint32_t first = 0;
    uint32_t second = 0;
    size_t length = decode_sequence(bytes, size, &first);
    if (length == 0)
        return 1;
    if (first < 0xd800 || first > 0xdfff) {
        *character = first;
    } else if (first < 0xdc00 && size >= 6 && decode_sequence(bytes + 3, 3, &second) == 3 &&
               second >= 0xdc00 && second <= 0xdfff) {
        *character = 0x10000 + ((first - 0xd800) << 10) + (second - 0xdc00);
        return 6;
    }
    return length;
}

void utf8_append(struct buffer *buffer, uint32_t character) {
    char bytes[4];
    buffer_append(buffer, bytes, (size_t)(utf8_put(bytes, character) - bytes));
}

bool utf8_is_control(uint32_t character) {
    return character < 0x20 || (character >= 0x7f && character < 0xa0) || character == 0x2028 ||
           character == 0x2029;
}

/* Perl's \s, and so flamegraph.pl's, takes these for spaces too. */
static bool is_wide_space(uint32_t character) {
    return character == 0xa0 || character == 0x1680 ||
           (character >= 0x2000 && character <= 0x200a) || character == 0x202f ||
           character == 0x205f || character == 0x3000 || character == 0xfeff;
}

struct replacements {
    char control;
    char semicolon;
    bool narrows_spaces;
};

static void append_clean(struct buffer *buffer, const char *text, size_t size,
                         struct replacements replacements) {
    for (size_t at = 0; at < size;) {
        size_t plain = at;
        while (plain < size && text[plain] >= ' ' && text[plain] <= '~' && text[plain] != ';')
            plain++;
        buffer_append(buffer, text + at, plain - at);
        if (plain == size)
            return;
        uint32_t character;
        at = plain + utf8_decode(text + plain, size - plain, &character);
        if (character == ';')
            character = (uint32_t)replacements.semicolon;
        else if (utf8_is_control(character))
            character = (uint32_t)replacements.control;
        else if (replacements.narrows_spaces && is_wide_space(character))
            character = ' ';
        utf8_append(buffer, character);
    }
}

void utf8_append_printable(struct buffer *buffer, const char *text, size_t size) {
    append_clean(buffer, text, size, (struct replacements){'?', ';', false});
}

void utf8_append_new_name(struct buffer *buffer, const char *text, size_t size) {
    append_clean(buffer, text, size, (struct replacements){'_', '|', true});
}

void utf8_append_read_name(struct buffer *buffer, const char *text, size_t size) {
    append_clean(buffer, text, size, (struct replacements){'_', '_', false});
}
