/* `cpulimit`: while the agent takes more than its share of the CPU, every source samples less
 * often. A sample's weight is what it stands for, so the totals stay right. Not signal-safe. */
#pragma once

#include "agent/options/options.h"

/* Zero-initialised is at full pace. */
struct throttle {
    int64_t debt; /* the CPU time that was taken above the share, and not yet made up for */
    unsigned doublings;
};

/* What was used between two looks. */
struct throttle_period {
    int64_t length;
    int64_t own_time;
    int64_t process_time;
};

/* `share` is from 0, for no limit, to 1. Returns whether the pace has changed. */
bool throttle_judge(struct throttle *throttle, double share, struct throttle_period period);

/* For the drain thread, now and then, with the agent's CPU time so far. */
void throttle_watch(int64_t now, int64_t own_time);
/* For the engine: takes the limit from what the sessions ask, and makes their rates coarser. */
void throttle_apply(struct options *demand);
