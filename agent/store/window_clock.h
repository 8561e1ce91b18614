/* Tells the drain thread when to checkpoint and when to rotate. Windows end on multiples of their
 * length in UTC. A step of the clock, or a suspend, ends the open window at once. */
#pragma once

#include "support/clock.h"
#include "support/common.h"

/* Most of the second that a crash may cost; the rest is for draining and writing. */
#define CHECKPOINT_PERIOD (750 * MILLISECOND)

struct instant {
    int64_t utc;
    int64_t steady;
};

static inline struct instant instant_now(void) {
    return (struct instant){clock_now(CLOCK_REALTIME), clock_now(CLOCK_MONOTONIC)};
}

struct window_clock {
    int64_t start;        /* Of the open window, in UTC. */
    int64_t previous_end; /* Of the window that the last rotation ended. */
    int64_t loop;
    int64_t utc_offset;
    int64_t next_checkpoint;
};

enum window_due {
    WINDOW_DUE_NOTHING,
    WINDOW_DUE_CHECKPOINT,
    WINDOW_DUE_ROTATION,
};

/* With a `loop` of 0, nothing is ever due. */
void window_clock_start(struct window_clock *clock, int64_t loop, struct instant now);

/* Call after draining. On a rotation, finish the old profiles with `previous_end`, and begin the
 * new ones with `start`. */
enum window_due window_clock_poll(struct window_clock *clock, struct instant now);

/* How long until something is due; INT64_MAX if never. */
int64_t window_clock_wait(const struct window_clock *clock, struct instant now);

/* The open window's end, were it to end now. Never before its start, whatever the clock did. */
int64_t window_clock_end(const struct window_clock *clock, struct instant now);
