/* What the kernel's scheduler tells of another thread. Each call reads a file in /proc, which costs
 * over half as much as a sample. Not signal-safe. */
#pragma once

#include "support/common.h"

#include <sys/types.h>

struct turns {
    long count;    /* how often it was given a processor; 0 if the kernel does not say */
    int64_t delay; /* how long it had waited for those, in all */
};

struct turns scheduler_turns(pid_t tid);
/* How often it has gone to sleep. -1 if the kernel does not say. */
long scheduler_sleeps(pid_t tid);
/* Whether it neither has a processor nor wants one. False if the kernel does not say. */
bool scheduler_is_blocked(pid_t tid);
/* Blocked so that a signal would wake it. */
bool scheduler_is_asleep(pid_t tid);
