/* Turns a part's rows into each request's steps: stretches of one thread's time, which together
 * count each moment of the request once. The events overlap, so `wall` alone gives the steps, and
 * pauses and locks tell what a step was. Without `wall`, those and `cpu` give them. */
#pragma once

#include "cli/profiles/requests/sites.h"

struct step {
    const struct sample_row *row;
    const struct sample_row *lock; /* the wait for a lock that it is part of; may be NULL */
    enum activity activity;
    uint32_t subject; /* a text of the part, as in struct whereabouts */
    int64_t start, length;
    int64_t interval; /* between its samples; 0 if its length is exact */
    int64_t counted;  /* its share of the time for which the request's threads overlap */
    int rank;
};

struct request_steps {
    const struct log_request *request; /* NULL if its end is not in the input */
    struct trace_id trace;
    const struct step *steps;
    size_t count;
};

/* A row with the stretch of time that it covers. */
struct timed_row {
    uint32_t key;
    int64_t start, end;
    const struct sample_row *row;
};

struct step_reader;

/* The requests of `trace`, which may be zero, come even if they have not ended. NULL without
 * memory. */
struct step_reader *step_reader_create(const struct part *part, const struct sites *sites,
                                       struct trace_id trace);
void step_reader_destroy(struct step_reader *reader);
/* Of the part's `wall`; 0 if it has none. */
int64_t step_reader_interval(const struct step_reader *reader);

/* Gives a count of 0 after the last. The steps are good until the next call. False without memory.
 */
bool step_reader_next(struct step_reader *reader, struct request_steps *next);
/* The samples of whatever held the lock during the wait. Returns how many. */
size_t step_reader_holders(const struct step_reader *reader, const struct sample_row *lock,
                           const struct timed_row **first);

static inline bool traces_are_equal(struct trace_id a, struct trace_id b) {
    return a.high == b.high && a.low == b.low;
}

static inline bool trace_is_given(struct trace_id trace) {
    return (trace.high | trace.low) != 0;
}
