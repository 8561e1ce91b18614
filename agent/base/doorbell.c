#include "agent/base/doorbell.h"

#include "support/clock.h"

#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    AWAKE,
    RUNG,
    NAPPING,
    IDLE
};

HOT_DATA static _Alignas(CACHE_LINE) atomic_int state;

void doorbell_ring(void) {
    if (atomic_exchange(&state, RUNG) >= NAPPING)
        syscall(SYS_futex, &state, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

HOT_CODE void doorbell_ring_if_idle(void) {
    if (UNLIKELY(atomic_load_explicit(&state, memory_order_relaxed) == IDLE))
        doorbell_ring();
}

void doorbell_wait(int64_t timeout, bool is_idle) {
    int awake = AWAKE;
    int waiting = is_idle ? IDLE : NAPPING;
    if (timeout > 0 && atomic_compare_exchange_strong(&state, &awake, waiting)) {
        struct kernel_time relative = to_kernel_time(timeout);
        syscall(SYS_futex, &state, FUTEX_WAIT_PRIVATE, waiting, &relative, NULL, 0);
    }
    atomic_exchange(&state, AWAKE);
}
