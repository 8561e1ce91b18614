/* How much CPU time a timer's signal stands for. All signal-safe.
 *
 * The kernel looks at CPU timers only on its tick. A timer that starts a whole interval ahead would
 * miss every short-lived thread, so each starts at a random phase, rounded down to whole ticks:
 * every tick that hits the thread then has the same chance of being sampled. */
#pragma once

#include "agent/threads/thread_table.h"
#include "support/clock.h"

/* The kernel's tick, from the resolution of its coarse clock. gVisor gives that as a nanosecond,
 * yet moves its CPU clocks and their timers every 10 ms. */
static inline int64_t cpu_timer_tick(int64_t coarse_resolution) {
    return coarse_resolution >= 100 * MICROSECOND ? coarse_resolution : 10 * MILLISECOND;
}

int64_t cpu_timer_first_expiry(const struct cpu_timer *timer);

/* For a signal with this overrun count. If `*next_expiry` is not 0, the timer must be set to fire
 * that much later. `is_forking` says that the signal has made the kernel start a fork over. */
int64_t cpu_timer_weigh(struct cpu_timer *timer, int overrun, bool is_forking,
                        int64_t *next_expiry);

/* On a busy machine, threads start just after a tick, so short ones see too few. What their samples
 * missed or overstated is settled on the first samples of later threads. */
void cpu_timer_note_end(const struct cpu_timer *timer, int64_t cpu_time);

bool cpu_timer_set(int id, int64_t next_expiry, int64_t interval);

/* Does for a polled timer what the kernel does for its own. Returns the overrun count, or -1 if it
 * has not expired. */
int cpu_timer_expire(struct cpu_timer *timer, int64_t cpu_time);

/* The timer on the whole process's CPU time. It samples the threads that have no timer of their
 * own, and so reveals them. */
struct process_timer {
    atomic_int id;
    _Atomic int64_t interval;
    atomic_bool stands_in; /* its signals go to the thread that is running */

    atomic_bool met_new_thread;  /* for the drain thread to clear */
    atomic_bool paused_for_fork; /* likewise */
};

extern struct process_timer process_timer;

/* Set once a signal of ours has come without its cookie, for lack of room in the kernel's queue. */
extern atomic_bool signal_queue_was_full;
