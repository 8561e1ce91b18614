/* The agent's own threads. They are not sampled; their CPU time is reported as its cost. */
#pragma once

#include "support/common.h"

#include <pthread.h>
#include <sys/types.h>

enum {
    OWN_THREAD_LIMIT = 64
};

/* 0 where vacant. */
extern _Atomic pid_t own_thread_ids[OWN_THREAD_LIMIT];

/* Starts a joinable thread that takes none of the application's signals. `name` is a literal of at
 * most 15 bytes. Returns 0 or an error number. */
int own_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* For the calling one. Since Linux 6.12, a thread with short turns gets a core sooner after it
 * wakes, though no more time in all. */
void own_thread_ask_for_short_turns(void);

/* Signal-safe. */
bool own_thread_is(pid_t tid);

/* Of all of them, ended ones included. */
int64_t own_threads_cpu_time(void);
