#include "support/glob.h"

#include <string.h>

static size_t next_character(const char *text, size_t size, size_t at) {
    do
        at++;
    while (at < size && (text[at] & 0xc0) == 0x80);
    return at;
}

static bool is_separator(char c) {
    return c == '.' || c == '/';
}

/* Only the last `*` is ever tried again: what an earlier one could take, it can take too. */
static bool match(const char *pattern, const char *text, size_t size, bool any_separator) {
    const char *after_star = NULL;
    size_t star_end = 0;
    for (size_t at = 0; at < size;) {
        if (*pattern == '*') {
            after_star = ++pattern;
            star_end = at;
        } else if (*pattern == '?') {
            pattern++;
            at = next_character(text, size, at);
        } else if (*pattern && (*pattern == text[at] || (any_separator && is_separator(*pattern) &&
                                                         is_separator(text[at])))) {
            pattern++;
            at++;
        } else if (after_star) {
            pattern = after_star;
            at = star_end = next_character(text, size, star_end);
        } else {
            return false;
        }
    }
    while (*pattern == '*')
        pattern++;
    return !*pattern;
}

bool glob_match(const char *pattern, const char *text, size_t size) {
    return match(pattern, text, size, false);
}

static size_t without_kind(const char *frame, size_t size) {
    bool has_kind = size > 4 && memcmp(frame + size - 4, "_[", 2) == 0 && frame[size - 1] == ']';
    return has_kind ? size - 4 : size;
}

static size_t without_line(const char *frame, size_t size) {
    size_t at = size;
    while (at > 0 && frame[at - 1] >= '0' && frame[at - 1] <= '9')
        at--;
    return at > 1 && at < size && frame[at - 1] == ':' ? at - 1 : size;
}

static size_t without_signature(const char *frame, size_t size) {
    const char *open = size > 0 && frame[0] != '[' ? memchr(frame, '(', size) : NULL;
    return open && open > frame && frame[size - 1] != ')' ? (size_t)(open - frame) : size;
}

bool glob_match_frame(const char *pattern, const char *frame, size_t size) {
    static size_t (*const shorten[])(const char *, size_t) = {without_kind, without_line,
                                                              without_signature};
    if (match(pattern, frame, size, true))
        return true;
    for (size_t i = 0; i < COUNT_OF(shorten); i++) {
        size_t shorter = shorten[i](frame, size);
        if (shorter < size && match(pattern, frame, shorter, true))
            return true;
        size = shorter;
    }
    return false;
}
