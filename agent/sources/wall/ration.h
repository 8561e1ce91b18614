/* Shares a tick's signals among the threads that need one. Not signal-safe. */
#pragma once

#include "support/common.h"

/* Each kind has a share of its own, so that a crowd of one kind does not blur the others. */
enum need {
    NEED_BUSY,     /* it uses much CPU time */
    NEED_LABELLED, /* it is at work on something that the application has named */
    NEED_LASTING,  /* it is in a wait that has outlasted a look */
    NEED_PASSING,
    NEED_COUNT
};

struct candidate {
    uint32_t thread;
    enum need need;
    int64_t weight; /* positive */
};

/* Leaves weight only to the chosen: at most `signals`, or one of each need if that is more. The sum
 * stays the same, and so does each candidate's weight on average. */
void ration_signals(struct candidate *candidates, size_t count, size_t signals, uint64_t *random);
