/* Carries the end of every request, sampled or not, from the application's threads to the drain
 * thread. A thread that ends a request never waits. Not signal-safe. */
#pragma once

#include "output/samples/sample_log.h"

enum {
    LONGEST_REQUEST_NAME = 128 /* in Java's chars */
};

struct request_end {
    struct trace_id trace;
    uint64_t id;
    int64_t time; /* on the steady clock */
    int64_t duration;
    char name[]; /* modified UTF-8 */
};

/* For any thread. If there is no room, the end is counted as lost. */
void request_ends_put(const struct request_end *end, const char *name);

/* The rest is for the drain thread. A request's samples are in the lanes before it ends, so it
 * marks the ends that are there, reads the lanes, and then reads the marked ends. */

void request_ends_mark(void);
/* Returns their number, and gives notice of any that were lost. */
size_t request_ends_read(void (*observe)(const struct request_end *end));
size_t request_ends_memory(void);
