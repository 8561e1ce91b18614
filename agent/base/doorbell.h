/* Wakes the drain thread. All signal-safe. */
#pragma once

#include "support/common.h"

/* Ends the current wait, or the next. */
void doorbell_ring(void);

/* For news that can wait for the end of a nap. */
void doorbell_ring_if_idle(void);

/* For the drain thread alone. */
void doorbell_wait(int64_t timeout, bool is_idle);
