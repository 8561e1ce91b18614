/* After Ctrl-C or SIGTERM, pushing goes on for a few seconds, so that a sidecar which is stopped
 * with its JVM still sends the last window. */
#pragma once

#include "support/common.h"

bool stopping_is_overdue(void);

/* False if a signal has asked to stop, now or before. */
bool stopping_sleep(int64_t time);
