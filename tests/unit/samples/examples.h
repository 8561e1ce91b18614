/* Small logs, and their content as text. */
#pragma once

#include "output/samples/fold.h"
#include "tests/unit/window/scratch.h"

#define EXAMPLE_START (1935669720 * SECOND)

enum example_event {
    EXAMPLE_CPU,
    EXAMPLE_WALL,
    EXAMPLE_LIVE,
    EXAMPLE_PAUSE,
};

/* Has those events, and no rows. */
struct sample_log *empty_log(bool has_times, struct spelling spelling);
/* Has something in every table and column, and rows that are still open. */
struct sample_log *example_log(bool has_times);

/* The node of a path such as "a.b:12_[j];read", whose suffixes go into the frames' fields. */
uint32_t stack_of(struct sample_log *log, const char *path);
uint32_t thread_of(struct sample_log *log, const char *name, uint64_t id);

void assert_fold(const struct sample_log *log, unsigned event, struct spelling spelling,
                 const char *expected);
/* All that the log holds, free of ids and order, with open rows as if closed. The caller frees it.
 */
char *log_text(const struct sample_log *log);
void assert_same_log(const struct sample_log *log, const struct sample_log *expected);
