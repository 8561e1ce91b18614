/* What a sampled thread was doing. */
#pragma once

#include <stddef.h>

/* Files store these numbers: add new ones at the end. */
enum thread_state {
    THREAD_STATE_NONE, /* the event tells no state */
    THREAD_STATE_RUNNING,
    THREAD_STATE_IN_SYSTEM_CALL,
    THREAD_STATE_BLOCKED,
    THREAD_STATE_SLEEPING,
    THREAD_STATE_WAITING,
    THREAD_STATE_PARKED,
    THREAD_STATE_PAUSED,   /* held by a stop of the world */
    THREAD_STATE_RUNNABLE, /* waiting for a processor, or a virtual thread for a carrier */
    THREAD_STATE_COUNT
};

/* "running", as in the frame `[running]`; "" for none. */
const char *thread_state_name(enum thread_state state);
/* THREAD_STATE_NONE if no state has that name. */
enum thread_state thread_state_named(const char *name, size_t size);
