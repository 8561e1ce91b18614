/* Gives each window that has times a reading of the process, about every second. It never wakes the
 * drain thread, which alone may call it. */
#pragma once

#include <stdint.h>

/* In each round. */
void readings_tick(int64_t now);

/* Before a window begins or ends, so that its readings cover it and nothing else. */
void readings_cut(void);
