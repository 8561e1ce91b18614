/* Writes the flame graph page for a command. Both functions report their failures. */
#pragma once

#include "cli/profiles/query/query.h"
#include "output/html/html.h"

/* Adds notes on the filters and on unread input. `path` may be - for standard output. */
bool write_page(struct html_page page, const struct selection *selection, enum query_result result,
                const char *path);
/* Runs the query, whose mode and visitor it sets, and writes all that it finds to its output. */
enum query_result write_recording_page(struct query query);
