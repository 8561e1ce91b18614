/* Keeps slow walks from taking all of a thread's time. If a walk outlasts the interval, the next
 * signal is waiting when it ends, and the thread would never run again. All signal-safe. */
#pragma once

#include "support/clock.h"

#include <stdbool.h>

#define PACING_SLOW_WALK (50 * MICROSECOND)

enum {
    PACING_REST_PER_WALK = 4
};

/* One thread's. Zero-initialised is at full pace. */
struct pacing {
    int64_t slow_walk;  /* how long the last timed walk took; 0 if it was quick */
    int64_t rest_until; /* on the steady clock; 0 for no rest */
    int64_t unsampled;  /* CPU time from a rest, which the next sample stands for as well */
};

/* One slow walk may be preemption, so it takes two in a row, and the shorter counts. Returns that
 * time, or 0. */
static inline int64_t pacing_note_walk(struct pacing *pacing, int64_t start, int64_t end) {
    int64_t took = end - start < PACING_SLOW_WALK ? 0 : end - start;
    int64_t cost = took < pacing->slow_walk ? took : pacing->slow_walk;
    pacing->slow_walk = took;
    pacing->rest_until = cost ? end + PACING_REST_PER_WALK * cost : 0;
    return cost;
}

static inline bool pacing_is_resting(const struct pacing *pacing) {
    return pacing->rest_until && clock_now(CLOCK_MONOTONIC) < pacing->rest_until;
}
