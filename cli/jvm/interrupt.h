/* Ctrl-C, SIGTERM and SIGHUP, turned into a request to finish, so that nothing is left behind. */
#pragma once

#include "support/common.h"

/* From now on the first such signal is only noted. The third ends the process. */
void interrupt_catch(void);
bool interrupt_is_pending(void);
void interrupt_clear(void);

/* Sleeps for a moment, between two looks at something. False if interrupted. */
bool interrupt_pause(void);

/* Waits for input, or for the stream's end, until that time on the monotonic clock. On failure
 * errno is EINTR or ETIMEDOUT. */
bool interrupt_wait_for(int descriptor, int64_t deadline);
