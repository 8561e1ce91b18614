/* Turns a profile into collapsed stacks, a line at a time. Not signal-safe. */
#pragma once

#include "output/profile.h"
#include "output/sink.h"

/* `line` ends in a newline, and its first `shared` bytes are those of the line before. */
typedef bool collapsed_visitor(void *context, const char *line, size_t size, size_t shared);

/* Visits the lines in the order of `LC_ALL=C sort`. False without memory, or if `visit` was. */
bool collapsed_visit(const struct profile *profile, collapsed_visitor *visit, void *context);

bool collapsed_write(const struct profile *profile, struct sink *sink);
bool collapsed_write_gzip(const struct profile *profile, struct sink *sink);
