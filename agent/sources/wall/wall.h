/* Samples every thread at a steady rate. One that has not run since its last sample is not woken:
 * its stack is counted again. For the drain thread, but for wall_set_interval(). */
#pragma once

#include "agent/capture/sample.h"

/* 0 is off. */
void wall_set_interval(int64_t interval);

/* Returns how long it can be left alone. */
int64_t wall_tick(int64_t now);

/* Counts the time of the idle threads that have not been looked at lately. */
void wall_settle(void);

bool wall_is_current(uint32_t subject, uint32_t generation);
size_t wall_memory(void);
