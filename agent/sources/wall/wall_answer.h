/* A thread's side of a wall-clock sample. Signal-safe. */
#pragma once

#include "support/common.h"

#include <stdatomic.h>

struct thread;

#define STATE_RUNNING "[running]"
#define STATE_IN_SYSTEM_CALL "[in_system_call]"
#define STATE_BLOCKED "[blocked]"

struct wall_exchange {
    _Atomic int64_t request; /* the time that the next sample stands for; 0 if none is wanted */
    atomic_uint question;    /* the number that it is to carry */

    /* About the last sample. `answer`, its number, is written last. */
    atomic_uint answer;
    bool was_waiting;
    bool was_forking;
    int64_t time;
    int64_t cpu_time;
    long sleeps; /* how often the thread had given up the CPU */
};

/* Takes a sample of the calling thread, if one is wanted, and says whether it was. */
bool wall_answer(struct thread *thread, void *ucontext);
