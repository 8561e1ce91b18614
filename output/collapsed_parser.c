#include "output/collapsed_parser.h"

#include "support/utf8.h"

#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    COST_OF_A_LINE = 128, /* in bytes that take as long to read */
    LONGEST_LIKELY_NAME = 64 << 10,
    QUOTED_SIZE = 60,
};

enum encoding {
    UTF_8,
    UTF_16_LITTLE,
    UTF_16_BIG,
};

/* A frame of the previous stack. Neighbouring lines share most of theirs. */
struct step {
    uint32_t end; /* of its name, in the line */
    uint32_t node;
};

struct collapsed_parser {
    struct tally *tally;
    enum encoding encoding;
    struct buffer decoded;
    uint32_t high_surrogate;
    struct buffer unfinished; /* a line that began in an earlier piece */
    bool follows_return;
    uint64_t line;
    uint64_t stacks;
    uint64_t waste;
    struct buffer previous;
    struct step *steps;
    size_t depth;
    size_t step_capacity;
};

static enum encoding detect_encoding(const char *head, size_t size) {
    if (size < 2)
        return UTF_8;
    if (memcmp(head, "\xff\xfe", 2) == 0 || (size >= 4 && head[0] && !head[1] && !head[3]))
        return UTF_16_LITTLE;
    if (memcmp(head, "\xfe\xff", 2) == 0 || (size >= 4 && !head[0] && head[1] && !head[2]))
        return UTF_16_BIG;
    return UTF_8;
}

struct collapsed_parser *collapsed_parser_create(struct tally *tally, const char *head,
                                                 size_t size) {
    struct collapsed_parser *parser = malloc(sizeof *parser);
    if (parser)
        *parser = (struct collapsed_parser){
            .tally = tally, .encoding = detect_encoding(head, size), .line = 1};
    return parser;
}

void collapsed_parser_destroy(struct collapsed_parser *parser) {
    if (!parser)
        return;
    buffer_free(&parser->decoded);
    buffer_free(&parser->unfinished);
    buffer_free(&parser->previous);
    free(parser->steps);
    free(parser);
}

static size_t common_prefix(const char *a, const char *b, size_t size) {
    size_t at = 0;
    while (size - at >= 256 && memcmp(a + at, b + at, 256) == 0)
        at += 256;
    while (size - at >= 8 && memcmp(a + at, b + at, 8) == 0)
        at += 8;
    while (at < size && a[at] == b[at])
        at++;
    return at;
}

/* Adds a step for each frame that follows the steps already there. */
static bool descend(struct collapsed_parser *parser, const char *stack, size_t size,
                    struct error *error) {
    struct step step = {UINT32_MAX, PROFILE_ROOT};
    if (parser->depth > 0)
        step = parser->steps[parser->depth - 1];
    for (size_t at = step.end + 1; at <= size; at = step.end + 1) {
        const char *end = memchr(stack + at, ';', size - at);
        step.end = (uint32_t)(end ? (size_t)(end - stack) : size);
        uint32_t frame = profile_intern(parser->tally->profile, stack + at, step.end - at,
                                        KIND_UNKNOWN, NULL, 0);
        step.node = tally_child(parser->tally, step.node, frame);
        if (step.end - at > LONGEST_LIKELY_NAME)
            parser->waste += step.end - at;
        if (parser->depth == MAX_STACK_DEPTH)
            return fail(error, "the stack is deeper than the limit of %d frames", MAX_STACK_DEPTH);
        if (step.node == PROFILE_NONE || (parser->depth == parser->step_capacity &&
                                          !array_reserve(&parser->steps, &parser->step_capacity,
                                                         parser->depth + 1, sizeof step)))
            return fail(error, "out of memory");
        parser->steps[parser->depth++] = step;
    }
    return true;
}

static bool add_stack(struct collapsed_parser *parser, const char *stack, size_t size,
                      uint64_t count, struct error *error) {
    struct buffer *previous = &parser->previous;
    size_t shared = common_prefix(stack, previous->data, smaller(size, previous->size));
    bool ascends = previous->size > 0 && shared < size &&
                   (shared == previous->size ||
                    (unsigned char)stack[shared] > (unsigned char)previous->data[shared]);
    if (memchr(stack + shared, '\0', size - shared))
        return fail(error, "this is not text: it has a NUL byte");
    buffer_truncate(previous, shared);
    buffer_append(previous, stack + shared, size - shared);
    if (previous->failed)
        return fail(error, "out of memory");

    while (parser->depth > 0 && parser->steps[parser->depth - 1].end >= shared)
        parser->depth--;
    uint32_t known_nodes = profile_node_count(parser->tally->profile);
    if (!descend(parser, stack, size, error))
        return false;
    uint32_t node = parser->steps[parser->depth - 1].node;
    /* Sorted lines are distinct, and so is one that adds a node. */
    if (++parser->stacks > known_nodes + 1 || (!ascends && node < known_nodes))
        parser->waste += size + COST_OF_A_LINE;
    return tally_add(parser->tally, node, count, error);
}

static bool is_blank(char character) {
    return character == ' ' || character == '\t' || character == '\f' || character == '\v' ||
           character == '\x1a'; /* ends a file that DOS's copy made */
}

static bool reject_line(const char *line, size_t size, const char *problem, struct error *error) {
    if (memchr(line, '\0', size))
        return fail(error, "this is not text: it has a NUL byte");
    size_t quoted = smaller(size, QUOTED_SIZE);
    return fail(error, "%s, in '%s%.*s'", problem, quoted < size ? "..." : "", (int)quoted,
                line + size - quoted);
}

/* Returns what is wrong with the text, or NULL. */
static const char *parse_stack_count(const char *text, const char *end, uint64_t *count) {
    const char *at = text;
    for (*count = 0; at < end && *at >= '0' && *at <= '9'; at++)
        if (__builtin_mul_overflow(*count, 10, count) ||
            __builtin_add_overflow(*count, *at - '0', count))
            return "the count is too large";
    if (at == text)
        return *at == '-' && at + 1 < end && at[1] >= '0' && at[1] <= '9'
                   ? "the count is negative"
                   : "expected 'frame;frame;... COUNT' but found no count";
    /* `5.0` is 5, but `5.000` is five thousand to half of the world. */
    if (at < end && *at == '.' && end - at != 4)
        for (at++; at < end && *at == '0';)
            at++;
    return at == end ? NULL : "the count is not a plain whole number";
}

static bool parse_line(struct collapsed_parser *parser, const char *line, size_t size,
                       struct error *error) {
    const char *start = line;
    const char *end = line + size;
    if (size >= 3 && memcmp(start, BYTE_ORDER_MARK, 3) == 0)
        start += 3;
    const char *margin = start;
    while (start < end && is_blank(*start))
        start++;
    while (start < end && is_blank(end[-1]))
        end--;
    if (start == end || *start == '#') {
        parser->waste += size + COST_OF_A_LINE;
        return true;
    }
    const char *number = end;
    while (number > start && !is_blank(number[-1]))
        number--;
    uint64_t count = 0;
    const char *problem = number == margin ? "expected 'frame;frame;... COUNT'"
                                           : parse_stack_count(number, end, &count);
    if (problem)
        return reject_line(start, (size_t)(end - start), problem, error);
    for (end = number; end > start && (is_blank(end[-1]) || end[-1] == ';');)
        end--;
    parser->waste += size - smaller(size, (size_t)(end - start) + COST_OF_A_LINE);
    return add_stack(parser, start, (size_t)(end - start), count, error);
}

static bool hold(struct collapsed_parser *parser, const char *bytes, size_t size,
                 struct error *error) {
    if (parser->unfinished.size + size > MAX_LINE_SIZE)
        return fail(error, "the line is longer than the limit of %d MiB", MAX_LINE_SIZE >> 20);
    if (memchr(bytes, '\0', size))
        return fail(error, "this is not text: it has a NUL byte");
    buffer_append(&parser->unfinished, bytes, size);
    return !parser->unfinished.failed || fail(error, "out of memory");
}

static bool end_line(struct collapsed_parser *parser, const char *bytes, size_t size,
                     struct error *error) {
    struct buffer *held = &parser->unfinished;
    if (held->size == 0 ? !parse_line(parser, bytes, size, error)
                        : !hold(parser, bytes, size, error) ||
                              !parse_line(parser, held->data, held->size, error))
        return false;
    buffer_truncate(held, 0);
    parser->line++;
    return true;
}

static const char *find_or_end(const char *at, const char *end, char character) {
    const char *found = memchr(at, character, (size_t)(end - at));
    return found ? found : end;
}

/* A line ends with LF, CR LF or CR. */
static bool split_lines(struct collapsed_parser *parser, const char *at, const char *end,
                        struct error *error) {
    const char *next_feed = find_or_end(at, end, '\n');
    const char *next_return = find_or_end(at, end, '\r');
    while (at < end) {
        if (next_feed < at)
            next_feed = find_or_end(at, end, '\n');
        if (next_return < at)
            next_return = find_or_end(at, end, '\r');
        const char *stop = next_feed < next_return ? next_feed : next_return;
        bool completes_pair = parser->follows_return && *at == '\n';
        parser->follows_return = stop < end && *stop == '\r';
        if (stop == end)
            return hold(parser, at, (size_t)(end - at), error);
        if (!completes_pair && !end_line(parser, at, (size_t)(stop - at), error))
            return false;
        at = stop + 1;
    }
    return true;
}

/* Not iconv(), whose UTF-16 module slim containers lack. */
static void decode_utf16(struct collapsed_parser *parser, const unsigned char *bytes, size_t size) {
    size_t high_byte = parser->encoding == UTF_16_LITTLE;
    buffer_truncate(&parser->decoded, 0);
    for (size_t at = 0; at + 1 < size; at += 2) {
        uint32_t unit = (uint32_t)bytes[at + high_byte] << 8 | bytes[at + 1 - high_byte];
        bool is_low = (unit & 0xfc00) == 0xdc00;
        uint32_t high = parser->high_surrogate;
        parser->high_surrogate = (unit & 0xfc00) == 0xd800 ? unit : 0;
        if (high && is_low)
            unit = 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff));
        else if (high || is_low)
            utf8_append(&parser->decoded, UTF8_REPLACEMENT);
        if (!parser->high_surrogate && (high || !is_low))
            utf8_append(&parser->decoded, unit);
    }
}

bool collapsed_parser_feed(struct collapsed_parser *parser, const char *bytes, size_t size,
                           struct error *error) {
    if (parser->encoding != UTF_8) {
        if (size % 2 != 0)
            return fail(error, "the UTF-16 text ends in the middle of a character");
        decode_utf16(parser, (const unsigned char *)bytes, size);
        if (parser->decoded.failed)
            return fail(error, "out of memory");
        bytes = parser->decoded.data;
        size = parser->decoded.size;
    }
    return size == 0 || split_lines(parser, bytes, bytes + size, error);
}

bool collapsed_parser_finish(struct collapsed_parser *parser, struct error *error) {
    return end_line(parser, "", 0, error);
}

uint64_t collapsed_parser_line(const struct collapsed_parser *parser) {
    return parser->line;
}

uint64_t collapsed_parser_waste(const struct collapsed_parser *parser) {
    return parser->waste;
}
