#include "output/pprof_pruning.h"

#include "support/text.h"

#include <errno.h>
#include <string.h>

/* regcomp() can take exponential time over many groups or repeats. */
enum {
    MAX_PATTERN_SIZE = 8192,
    MAX_GROUPS = 32,
    MAX_REPEATS = 128,
    MAX_NAME_SIZE = 4096,
};

enum verdict {
    UNDECIDED,
    KEPT,
    DROPPED,
};

/* These three return the end of what they translated, or NULL. */
static const char *translate_escape(const char *at, struct buffer *posix) {
    static const char *const classes[][2] = {
        {"\\d", "[0-9]"}, {"\\w", "[[:alnum:]_]"}, {"\\s", "[[:space:]]"}};
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (starts_with(at, classes[i][0])) {
            buffer_append_text(posix, classes[i][1]);
            return at + 2;
        }
    if (!at[1] || !strchr("\\.+*?()|[]{}^$/:<>-_~ ", at[1]))
        return NULL;
    if (strchr("\\.+*?()|[{^$", at[1]))
        buffer_append_byte(posix, '\\');
    buffer_append_byte(posix, (unsigned char)at[1]);
    return at + 2;
}

/* A backslash in brackets means another thing to POSIX. */
static const char *translate_brackets(const char *at, struct buffer *posix) {
    const char *first = at + (at[1] == '^' ? 2 : 1);
    size_t size = *first ? (size_t)(first + 1 - at) + strcspn(first + 1, "[]\\") : 0;
    if (*first == '\\' || *first == '[' || at[size] != ']')
        return NULL;
    buffer_append(posix, at, size + 1);
    return at + size + 1;
}

static bool is_repeat(char character) {
    return character == '*' || character == '+' || character == '?';
}

/* Repeats of a group or of a repeat are refused, for the same reason as the limits. So are anchors,
 * but for those around a whole name, which say nothing new. */
static const char *translate_symbol(const char *at, bool is_in_group, struct buffer *posix) {
    if ((*at == '^' || *at == '$') && is_in_group)
        return NULL;
    if (*at == '^')
        return !posix->failed && strchr("(|", posix->data[posix->size - 1]) ? at + 1 : NULL;
    if (*at == '$')
        return !at[1] || at[1] == '|' ? at + 1 : NULL;
    buffer_append_byte(posix, (unsigned char)*at);
    if (starts_with(at, "(?"))
        return at[2] == ':' ? at + 3 : NULL;
    if (*at == '{' || starts_with(at, ")*") || starts_with(at, ")+"))
        return NULL;
    if (!is_repeat(*at))
        return at + 1;
    /* Whether a repeat is greedy makes no difference to a whole match. */
    at += at[1] == '?' ? 2 : 1;
    return is_repeat(*at) ? NULL : at;
}

/* From the part of RE2's syntax that lists of function names use. */
static bool translate(const char *at, struct buffer *posix) {
    int nesting = 0, groups = 0, repeats = 0;
    buffer_append_text(posix, "^(");
    while (at && *at && nesting >= 0) {
        nesting += (*at == '(') - (*at == ')');
        groups += *at == '(';
        repeats += is_repeat(*at) || starts_with(at, "||"); /* an empty choice is like `?` */
        at = *at == '\\'  ? translate_escape(at, posix)
             : *at == '[' ? translate_brackets(at, posix)
                          : translate_symbol(at, nesting > 0, posix);
    }
    buffer_append_text(posix, ")$");
    return at && nesting == 0 && groups <= MAX_GROUPS && repeats <= MAX_REPEATS;
}

static int add_pattern(struct pruning *pruning, const char *pattern) {
    struct buffer posix = {0};
    int result = REG_BADPAT;
    bool is_translated = strlen(pattern) <= MAX_PATTERN_SIZE && translate(pattern, &posix);
    if (posix.failed)
        result = REG_ESPACE;
    else if (is_translated)
        result = regcomp(&pruning->patterns[pruning->pattern_count], posix.data,
                         REG_EXTENDED | REG_NOSUB);
    buffer_free(&posix);
    pruning->pattern_count += result == 0;
    return result == 0 ? 0 : result == REG_ESPACE ? ENOMEM : EINVAL;
}

int pruning_compile(struct pruning *pruning, const char *drop, const char *keep) {
    int failure = add_pattern(pruning, drop);
    if (!failure && *keep)
        failure = add_pattern(pruning, keep);
    if (failure)
        pruning_free(pruning);
    return failure;
}

void pruning_free(struct pruning *pruning) {
    while (pruning->pattern_count > 0)
        regfree(&pruning->patterns[--pruning->pattern_count]);
    buffer_free(&pruning->verdicts);
    buffer_free(&pruning->name);
}

/* pprof matches a name without its parameters. */
static size_t size_before_parameters(const char *name) {
    const char *at = name;
    for (; (at = strchr(at, '(')); at++)
        if (!starts_with(at, "(anonymous namespace)") &&
            !(at - name >= 8 && starts_with(at - 8, "operator()")))
            return (size_t)(at - name);
    return strlen(name);
}

/* UNDECIDED without memory. */
static enum verdict judge(struct pruning *pruning, const char *name) {
    name += *name == '.';
    buffer_truncate(&pruning->name, 0);
    buffer_append(&pruning->name, name, smaller(size_before_parameters(name), MAX_NAME_SIZE));
    if (pruning->name.failed)
        return UNDECIDED;
    int results[] = {REG_NOMATCH, REG_NOMATCH};
    for (size_t i = 0; i < pruning->pattern_count; i++)
        results[i] = regexec(&pruning->patterns[i], pruning->name.data, 0, NULL, 0);
    if (results[0] == REG_ESPACE || results[1] == REG_ESPACE)
        return UNDECIDED;
    return results[0] == 0 && results[1] != 0 ? DROPPED : KEPT;
}

static enum verdict verdict_of(struct pruning *pruning, const struct profile *profile,
                               uint32_t frame) {
    struct buffer *verdicts = &pruning->verdicts;
    while (verdicts->size <= frame && !verdicts->failed)
        buffer_append_byte(verdicts, UNDECIDED);
    if (verdicts->failed)
        return UNDECIDED;
    if (verdicts->data[frame] == UNDECIDED)
        verdicts->data[frame] = (char)judge(pruning, profile_frame_name(profile, frame));
    return (enum verdict)verdicts->data[frame];
}

/* The outermost match goes, with all that it called. Matches at the very root do not count, or the
 * whole stack would go. */
size_t pruning_count(struct pruning *pruning, const struct profile *profile, const uint32_t *stack,
                     size_t depth) {
    bool has_kept = false;
    for (; pruning->pattern_count > 0 && depth > 0; depth--) {
        enum verdict verdict = verdict_of(pruning, profile, stack[depth - 1]);
        if (verdict == UNDECIDED)
            return SIZE_MAX;
        if (verdict == DROPPED && has_kept)
            return depth;
        has_kept |= verdict == KEPT;
    }
    return 0;
}
