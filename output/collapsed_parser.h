/* Parses collapsed stacks that arrive in pieces, in UTF-8, or in UTF-16 with a byte order mark.
 * Not signal-safe. */
#pragma once

#include "output/tally.h"

enum {
    MAX_LINE_SIZE = 64 << 20,
    MAX_STACK_DEPTH = 4 << 20,
};

#define NOT_A_DIFFERENCE "expected the two counts of difffolded.pl; or name two profiles to compare"

struct collapsed_parser;

/* NULL without memory. */
struct collapsed_parser *collapsed_parser_create(struct tally *tally, enum diff_side side);
void collapsed_parser_destroy(struct collapsed_parser *parser);

/* A byte order mark of UTF-16 must lie whole in the first piece. */
bool collapsed_parser_feed(struct collapsed_parser *parser, const char *bytes, size_t size,
                           struct error *error);
bool collapsed_parser_finish(struct collapsed_parser *parser, struct error *error);
/* Last, what no single line shows: fails for the two counts of difffolded.pl, and leaves a notice
 * if counts were rounded. */
bool collapsed_parser_review(const struct collapsed_parser *parser, struct metadata *metadata,
                             struct error *error);

/* The number of the current line, from 1. */
uint64_t collapsed_parser_line(const struct collapsed_parser *parser);
/* The work, in bytes, that went to lines which may have said nothing new. */
uint64_t collapsed_parser_waste(const struct collapsed_parser *parser);
