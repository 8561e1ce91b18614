#include "agent/store/pattern.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void append_literal(struct buffer *pattern, const char *text) {
    for (; *text; text++) {
        if (*text == '%')
            buffer_append_byte(pattern, '%');
        buffer_append_byte(pattern, *text);
    }
}

/* Each of the next two starts at a field's first character, and leaves `*at` on its last. */
static bool prepare_variable(const char **at, struct buffer *pattern, struct error *error) {
    char name[256] = "";
    size_t size = strcspn(*at + 1, "}");
    if (size == 0 || size >= sizeof name || (*at)[size + 1] != '}')
        return fail(error, "%%{ needs a variable's name and a }, as in %%{HOSTNAME}");
    memcpy(name, *at + 1, size);
    const char *value = getenv(name);
    if (!value || !value[0])
        return fail(error, "the environment variable %s is %s", name, value ? "empty" : "not set");
    append_literal(pattern, value);
    *at += size + 1;
    return true;
}

static bool prepare_number(const char **at, struct buffer *pattern, struct error *error) {
    uint64_t limit = UINT64_MAX;
    if ((*at)[1] == '{') {
        size_t digits = strspn(*at + 2, "0123456789");
        limit = strtoull(*at + 2, NULL, 10);
        if (limit == 0 || (*at)[digits + 2] != '}')
            return fail(error, "%%n{ needs a positive number and a }, as in %%n{10}");
        *at += digits + 2;
    }
    buffer_printf(pattern, "%%n{%" PRIu64 "}", limit);
    return true;
}

static bool prepare_field(const char **at, const struct window_id *process, struct buffer *pattern,
                          unsigned *fields, struct error *error) {
    switch (**at) {
    case 'p':
        buffer_printf(pattern, "%" PRIu32, process->pid);
        return true;
    case 'h':
        append_literal(pattern, process->host);
        return true;
    case '{':
        return prepare_variable(at, pattern, error);
    case 'n':
        *fields |= PATTERN_NUMBER;
        return prepare_number(at, pattern, error);
    case 't':
    case 'e':
        *fields |= **at == 't' ? PATTERN_TIME : PATTERN_EVENT;
        buffer_printf(pattern, "%%%c", **at);
        return true;
    case '%':
        append_literal(pattern, "%");
        return true;
    default:
        return fail(error,
                    "%%%.1s is not a pattern; use %%p, %%t, %%h, %%e, %%n{MAX}, %%{NAME}, or %%%% "
                    "for a percent sign",
                    *at);
    }
}

bool pattern_prepare(const char *text, const struct window_id *process, struct buffer *pattern,
                     unsigned *fields, struct error *error) {
    for (const char *at = text; *at; at++) {
        if (*at != '%') {
            buffer_append_byte(pattern, *at);
            continue;
        }
        at++;
        if (!prepare_field(&at, process, pattern, fields, error))
            return false;
    }
    return buffer_reserve(pattern, 0) || fail(error, "out of memory");
}

void pattern_expand(const char *pattern, const struct window_id *id, uint64_t number,
                    struct buffer *path) {
    buffer_reserve(path, 0);
    for (const char *at = pattern; *at; at++) {
        if (*at != '%' || *++at == '%') {
            buffer_append_byte(path, *at);
        } else if (*at == 'e') {
            buffer_append_text(path, id->event);
        } else if (*at == 't') {
            char time[WINDOW_TIME_SIZE];
            window_time_format(id->start, time);
            buffer_append_text(path, time);
        } else {
            char *closing_brace;
            buffer_printf(path, "%" PRIu64,
                          number % (uint64_t)strtoull(at + 2, &closing_brace, 10));
            at = closing_brace;
        }
    }
}

size_t pattern_fixed_folder_size(const char *pattern) {
    size_t size = 0;
    for (const char *at = pattern; *at && (*at != '%' || *++at == '%'); at++)
        if (*at == '/')
            size = at + 1 - pattern;
    return size;
}

void path_with_infix(const char *path, const char *text, struct buffer *result) {
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *suffix = strrchr(name, '.');
    if (!suffix) {
        suffix = name + strlen(name);
    } else if (strcmp(suffix, ".gz") == 0) {
        const char *inner = memrchr(name, '.', suffix - name);
        suffix = inner ? inner : suffix;
    }
    buffer_printf(result, "%.*s%s%s", (int)(suffix - path), path, text, suffix);
}
