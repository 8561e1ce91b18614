/* The kernel's names for threads. Signal-safe. */
#pragma once

#include "support/tier.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static inline pid_t current_thread_id(void) {
    return (pid_t)syscall(SYS_gettid);
}

/* What pthread_getcpuclockid() gives, for a thread of which only the id is known. */
static inline clockid_t thread_cpu_clock(pid_t tid) {
    enum {
        PER_THREAD_SCHEDULER_TIME = 6
    };
    return (clockid_t)(~(unsigned)tid << 3 | PER_THREAD_SCHEDULER_TIME);
}

/* An address among the C library's data for this thread. Not every compiler has the builtin. */
static inline void *current_thread_pointer(void) {
#if IN_GENERAL_TIER
    return (void *)pthread_self();
#else
    return __builtin_thread_pointer();
#endif
}
