/* A stay is one sample of a thread, and the time for which the thread then remains where it was.
 * The ticker writes these, and the drain thread counts them however late it comes, and in whatever
 * order the lanes give it the samples. Neither waits for the other. Not signal-safe. */
#pragma once

#include "support/common.h"

#include <stdatomic.h>

/* "Ticked time" runs only with the ticks, in whole intervals. */
struct stay {
    atomic_uint thread; /* its slot's number, written last; 0 while the stay is not in use */
    uint32_t question;
    int64_t asked_at;  /* on the steady clock */
    int64_t interval;  /* at that time */
    int64_t tick_time; /* what the tick stood for: more than an interval if it was late */
    int64_t weight;    /* that was asked for; it grows until the thread answers */
    int64_t stillness; /* for how long the thread was already known not to have run */
    int64_t cpu_time;  /* used since the thread's last sample */
    bool was_tick_late;
    bool were_cpus_scarce;

    _Atomic int64_t asleep;    /* of the weight, what the kernel said that it slept through */
    _Atomic int64_t extension; /* the time since the answer */
    _Atomic int64_t
        idle_since; /* if not 0, the extension is presumed to be the ticked time since */
    _Atomic int64_t wake_delay; /* at its end, the time from being woken to getting a processor */
    atomic_bool is_over;

    /* The drain thread's. */
    bool is_recorded;
    bool is_due_to_go;
    int64_t counted; /* of the extension */
};

bool stays_open(void);
/* The number of a zeroed one, or 0 if there is no room. */
uint32_t stays_take(void);
void stays_return(uint32_t number);
/* NULL past the highest that was ever taken, and for 0. */
struct stay *stay_at(uint32_t number);
size_t stays_memory(void);

/* Ticked time at the end of the last tick. */
extern _Atomic int64_t stays_ticked_time;
