#include "output/collapsed_parser.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define HAS_NUL                                                                                    \
    "this is not text in UTF-8: it has a NUL byte, as does UTF-16 without a byte order mark"

/* Fractions of a count are kept in these parts. */
#define ONE_COUNT UINT64_C(1000000000000000000)

enum {
    COST_OF_A_LINE = 128, /* in bytes that take as long to read */
    LONGEST_LIKELY_NAME = 64 << 10,
    QUOTED_SIZE = 60,
};

struct count {
    uint64_t whole;
    uint64_t fraction;
};

/* A frame of the previous stack. Neighbouring lines share most of theirs. */
struct step {
    uint32_t end; /* of its name, in the line */
    uint32_t node;
};

struct collapsed_parser {
    struct tally *tally;
    enum diff_side side;
    bool has_begun;
    bool is_utf16;
    iconv_t converter;
    struct buffer undecoded, decoded;
    struct buffer unfinished; /* a line that began in an earlier piece */
    bool follows_return;
    uint64_t line;
    uint64_t stacks;
    uint64_t stacks_with_two_counts;
    uint64_t carried_fraction;
    bool has_fractions;
    uint64_t waste;
    struct buffer previous;
    struct step *steps;
    size_t depth;
    size_t step_capacity;
};

struct collapsed_parser *collapsed_parser_create(struct tally *tally, enum diff_side side) {
    struct collapsed_parser *parser = malloc(sizeof *parser);
    if (parser)
        *parser = (struct collapsed_parser){
            .tally = tally, .side = side, .line = 1, .carried_fraction = ONE_COUNT / 2};
    return parser;
}

void collapsed_parser_destroy(struct collapsed_parser *parser) {
    if (!parser)
        return;
    if (parser->is_utf16)
        iconv_close(parser->converter);
    buffer_free(&parser->undecoded);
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
        return fail(error, HAS_NUL);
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
        return fail(error, HAS_NUL);
    size_t quoted = smaller(size, QUOTED_SIZE);
    return fail(error, "%s, in '%s%.*s'", problem, quoted < size ? "..." : "", (int)quoted,
                line + size - quoted);
}

static bool is_digit_at(const char *at, const char *end) {
    return at < end && *at >= '0' && *at <= '9';
}

/* Returns what is wrong with the text, or NULL. */
static const char *parse_stack_count(const char *text, const char *end, struct count *count) {
    const char *at = text;
    for (*count = (struct count){0}; is_digit_at(at, end); at++)
        if (__builtin_mul_overflow(count->whole, 10, &count->whole) ||
            __builtin_add_overflow(count->whole, *at - '0', &count->whole))
            return "the count is too large";
    if (at == text)
        return *at == '-' && is_digit_at(at + 1, end)
                   ? "the count is negative"
                   : "expected 'frame;frame;... COUNT' but found no count";
    if (at < end && *at == '.')
        for (uint64_t place = ONE_COUNT / 10; is_digit_at(++at, end); place /= 10)
            count->fraction += place * (uint64_t)(*at - '0');
    if (at != end)
        return "the count is not a plain number, such as 1234 or 12.5";
    return count->whole == UINT64_MAX && count->fraction ? "the count is too large" : NULL;
}

/* What rounding leaves over goes to the next line, so the total is kept. In a sorted file, so is
 * that of every caller, to within one. */
static uint64_t round_count(struct collapsed_parser *parser, struct count count) {
    if (LIKELY(count.fraction == 0))
        return count.whole;
    parser->has_fractions = true;
    uint64_t fraction = parser->carried_fraction + count.fraction;
    parser->carried_fraction = fraction % ONE_COUNT;
    return count.whole + fraction / ONE_COUNT;
}

static const char *skip_blanks_back(const char *start, const char *end) {
    while (end > start && is_blank(end[-1]))
        end--;
    return end;
}

/* Where a count that comes before the line's last one begins, or NULL. */
static const char *find_earlier_count(const char *start, const char *last, struct count *count) {
    const char *end = skip_blanks_back(start, last);
    const char *number = end;
    while (number > start && (is_digit_at(number - 1, end) || number[-1] == '.'))
        number--;
    return number < end && number > start && is_blank(number[-1]) &&
                   !parse_stack_count(number, end, count)
               ? number
               : NULL;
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
    end = skip_blanks_back(start, end);
    if (start == end || *start == '#') {
        parser->waste += size + COST_OF_A_LINE;
        return true;
    }
    const char *number = end;
    while (number > start && !is_blank(number[-1]))
        number--;
    struct count count = {0}, earlier = {0};
    const char *problem = number == margin ? "expected 'frame;frame;... COUNT'"
                                           : parse_stack_count(number, end, &count);
    const char *earlier_number = find_earlier_count(margin, number, &earlier);
    if (!problem && !earlier_number && parser->side != SIDE_NONE)
        problem = NOT_A_DIFFERENCE;
    if (problem)
        return reject_line(start, (size_t)(end - start), problem, error);
    parser->stacks_with_two_counts += earlier_number != NULL;
    if (parser->side != SIDE_NONE)
        number = earlier_number;
    if (parser->side == SIDE_BEFORE)
        count = earlier;
    for (end = number; end > start && (is_blank(end[-1]) || end[-1] == ';');)
        end--;
    parser->waste += size - smaller(size, (size_t)(end - start) + COST_OF_A_LINE);
    return add_stack(parser, start, (size_t)(end - start), round_count(parser, count), error);
}

static bool hold(struct collapsed_parser *parser, const char *bytes, size_t size,
                 struct error *error) {
    if (parser->unfinished.size + size > MAX_LINE_SIZE)
        return fail(error, "the line is longer than the limit of %d MiB", MAX_LINE_SIZE >> 20);
    if (memchr(bytes, '\0', size))
        return fail(error, HAS_NUL);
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

static bool choose_encoding(struct collapsed_parser *parser, const char *head, size_t size,
                            struct error *error) {
    parser->has_begun = true;
    if (size < 2 || (memcmp(head, "\xff\xfe", 2) != 0 && memcmp(head, "\xfe\xff", 2) != 0))
        return true;
    parser->converter = iconv_open("UTF-8", "UTF-16");
    parser->is_utf16 = (intptr_t)parser->converter != -1;
    return parser->is_utf16 ||
           fail(error, "it is UTF-16, which this system's iconv cannot read: %s", strerror(errno));
}

/* A character that the piece cuts in two waits in `undecoded`. */
static bool feed_utf16(struct collapsed_parser *parser, const char *bytes, size_t size,
                       struct error *error) {
    struct buffer *undecoded = &parser->undecoded;
    buffer_append(undecoded, bytes, size);
    size_t left = undecoded->size, room = 2 * left;
    if (undecoded->failed || !buffer_reserve(&parser->decoded, room))
        return fail(error, "out of memory");
    char *from = undecoded->data, *to = parser->decoded.data;
    bool is_valid = iconv(parser->converter, &from, &left, &to, &room) == 0 || errno == EINVAL;
    memmove(undecoded->data, from, left);
    buffer_truncate(undecoded, left);
    return split_lines(parser, parser->decoded.data, to, error) &&
           (is_valid || fail(error, "the UTF-16 text has half of a surrogate pair"));
}

bool collapsed_parser_feed(struct collapsed_parser *parser, const char *bytes, size_t size,
                           struct error *error) {
    if (!parser->has_begun && !choose_encoding(parser, bytes, size, error))
        return false;
    return parser->is_utf16 ? feed_utf16(parser, bytes, size, error)
                            : split_lines(parser, bytes, bytes + size, error);
}

bool collapsed_parser_finish(struct collapsed_parser *parser, struct error *error) {
    if (parser->undecoded.size > 0)
        return fail(error, "the UTF-16 text ends in the middle of a character");
    return end_line(parser, "", 0, error);
}

bool collapsed_parser_review(const struct collapsed_parser *parser, struct metadata *metadata,
                             struct error *error) {
    if (parser->side == SIDE_NONE && parser->stacks > 0 &&
        parser->stacks_with_two_counts == parser->stacks)
        return fail(error, "every line has two counts, so it is a comparison by difffolded.pl; "
                           "give it alone to 'sampler diff'");
    if (parser->has_fractions)
        metadata_set(metadata, "notice.fractions",
                     "counts with fractions were rounded, in a way that keeps the total");
    return true;
}

uint64_t collapsed_parser_line(const struct collapsed_parser *parser) {
    return parser->line;
}

uint64_t collapsed_parser_waste(const struct collapsed_parser *parser) {
    return parser->waste;
}
