/* What a tick does: looks at the threads, and signals those whose place is not known. For the
 * ticker's thread, but for the last three. Not signal-safe. */
#pragma once

#include "support/common.h"

struct tick {
    int64_t now;
    int64_t interval;
    int64_t time; /* that it stands for: a number of intervals, which may be 0 */
    bool is_late;
    bool is_thorough; /* it looks at every thread, however many there are */
};

void watch_tick(const struct tick *tick);
bool watch_awaits_answers(void);
/* Takes the time from the requests that have long been unanswered. */
void watch_give_up_waiting(void);
/* Ends every stay, and forgets the threads. */
void watch_end(void);

/* The next tick takes every stack afresh. */
void watch_resample(void);
/* The time that was given up since the last call. */
int64_t watch_take_unanswered(void);
size_t watch_memory(void);
