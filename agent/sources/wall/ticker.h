/* The thread that makes wall's ticks, whatever the drain thread is busy with. It exists only while
 * the event runs. Not signal-safe. */
#pragma once

#include "support/error.h"

/* These two are for one thread at a time. Starting it again changes the interval. */
bool ticker_start(int64_t interval, struct error *error);
void ticker_stop(void);

/* Waits a moment for it to count every thread's time up to now, and for their answers. */
void ticker_catch_up(void);
/* Ends the ticks without waiting. */
void ticker_halt(void);
