#include "cli/push/stopping.h"

#include "cli/jvm/interrupt.h"
#include "support/clock.h"

#define GRACE (5 * SECOND)

bool stopping_is_overdue(void) {
    static int64_t deadline;
    if (!interrupt_is_pending())
        return false;
    if (deadline == 0)
        deadline = clock_now(CLOCK_MONOTONIC) + GRACE;
    return clock_now(CLOCK_MONOTONIC) > deadline;
}

bool stopping_sleep(int64_t time) {
    interrupt_wait_for(-1, clock_now(CLOCK_MONOTONIC) + time);
    return !interrupt_is_pending();
}
