/* The CPU timers, and the signal that they send. Not signal-safe. */
#pragma once

#include "agent/threads/thread_table.h"
#include "support/error.h"

/* Takes a signal, unless one is taken already. See signals_take(). */
bool timers_open(int wanted_signal, struct error *error);

/* Sends the signal, with its cookie, to a thread of this process, whose id is `pid`. */
void timers_signal_thread(const struct thread *thread, pid_t pid);

/* Moves to another signal, now and for good, unless the user chose this one. */
void timers_avoid_sigprof(void);

/* Starts, changes or, with 0, stops every timer. */
void timers_set_interval(int64_t interval);

/* Something else that signals a thread as its timer would. Both are called with the list locked. */
struct timer_substitute {
    bool (*arm)(struct thread *thread); /* if it fails, the thread gets a timer */
    void (*disarm)(struct thread *thread);
};

/* NULL for none. */
void timers_substitute(const struct timer_substitute *substitute);

/* Stops every timer, unless that would mean a wait. */
void timers_halt(void);

/* For the drain thread, in each round: finds new threads, retries timers, and keeps the signal. */
void timers_maintain(int64_t now, bool wants_idle_threads);

/* For the drain thread: signals the running threads whose polled timer has expired. Returns how
 * long it can be left alone. */
int64_t timers_poll(int64_t now);

size_t timers_missing(void);
