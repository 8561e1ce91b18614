/* Shares out the time that threads have waited among the holders that were seen, so that the rows
 * of `holder` add up to those of `lock`. For the drain thread, unless it says otherwise. */
#pragma once

#include "agent/capture/sample.h"

/* A holder's sample. It weighs nothing until some wait is blamed on it. */
void blame_record_holder(const struct observation *observation);

/* For any thread: the lock had waiters then, and no holder that could be sampled. */
void blame_note_no_holder(uint32_t lock, int64_t time);

/* The part of a wait from `from` to `until`. */
struct waited {
    struct subject subject; /* its row, which must stay open until blame_end() */
    uint32_t lock;
    pid_t tid; /* 0 for a virtual thread */
    int64_t start, from, until;
    uint64_t weight;
};

/* The waits of one counting come between the two. */
void blame_begin(size_t wait_count);
void blame_share_out(const struct waited *waited);
void blame_end(int64_t now);

size_t blame_memory(void);
