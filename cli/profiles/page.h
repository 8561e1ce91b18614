/* Writes the flame graph page for a command. The first two functions report their failures. */
#pragma once

#include "cli/profiles/query/query.h"
#include "output/html/html.h"

/* Adds notes on the filters and on unread input. `path` may be - for standard output. */
bool write_page(struct html_page page, const struct selection *selection, enum query_result result,
                const char *path);
/* Runs the query, whose mode and visitor it sets, and writes all that it finds to its output. */
enum query_result write_recording_page(struct query query);

/* For logs that each hold the whole recording of a JVM. The page opens on `event`. It opens no
 * file, and `sink->failure` tells of a failure. */
bool write_page_of_logs(struct sample_log *const *logs, size_t count, const char *event,
                        struct sink *sink);
