/* What wall's ticks may spend: about 2% of a core at the usual interval. It goes by fixed prices,
 * not by the clock, so a busy machine gets as many samples as a quiet one. For the ticker's thread.
 */
#pragma once

#include "support/common.h"

/* In about microseconds on a virtual machine. */
enum price {
    LOOK_PRICE = 1,
    COLD_LOOK_PRICE = 2,  /* at a thread that gets one only every few ticks */
    CROWD_LOOK_PRICE = 4, /* when all do; this also covers the dearer signals among so many */
    READ_PRICE = 13,      /* of a file in /proc */
    SIGNAL_PRICE = 22,
};

/* At the start of each tick. What quiet ticks leave is saved for bursts. */
void allowance_renew(int64_t interval);
/* As after a long quiet time. */
void allowance_fill(void);
void allowance_pay(enum price price);

/* How many times the usual one it is, as ticks that are far apart may do more. */
size_t allowance_scale(void);
/* Whether there is enough for what only refines a sample. */
bool allowance_is_ample(void);
bool allowance_is_overdrawn(void);
size_t allowance_signals(void);
