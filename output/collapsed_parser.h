/* Parses collapsed stacks that arrive in pieces, in UTF-8 or UTF-16. Not signal-safe. */
#pragma once

#include "output/tally.h"

enum {
    MAX_LINE_SIZE = 64 << 20,
    MAX_STACK_DEPTH = 4 << 20,
};

struct collapsed_parser;

/* `head` is the first piece, and tells the encoding. NULL without memory. */
struct collapsed_parser *collapsed_parser_create(struct tally *tally, const char *head,
                                                 size_t size);
void collapsed_parser_destroy(struct collapsed_parser *parser);

/* Only the last piece may have an odd size. */
bool collapsed_parser_feed(struct collapsed_parser *parser, const char *bytes, size_t size,
                           struct error *error);
bool collapsed_parser_finish(struct collapsed_parser *parser, struct error *error);

/* The number of the current line, from 1. */
uint64_t collapsed_parser_line(const struct collapsed_parser *parser);
/* The work, in bytes, that went to lines which may have said nothing new. */
uint64_t collapsed_parser_waste(const struct collapsed_parser *parser);
