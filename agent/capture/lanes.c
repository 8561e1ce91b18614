#include "agent/capture/lanes.h"

enum {
    /* Rewinding takes the lane from its producers for a moment, so it is not done every time. */
    REWIND_AFTER = 16 << 10
};

HOT_CODE struct lane *lanes_claim(struct lanes *lanes, uint8_t *preferred) {
    unsigned count = atomic_load_explicit(&lanes->count, memory_order_acquire);
    /* Read once: a signal handler that interrupts this call changes it. */
    unsigned first = *(volatile uint8_t *)preferred;
    if (LIKELY(first < count && lane_try_claim(&lanes->lane[first])))
        return &lanes->lane[first];

    /* The low lanes have the warmest caches. */
    for (unsigned i = 0; i < count; i++) {
        struct lane *lane = &lanes->lane[i];
        if (!atomic_load_explicit(&lane->is_claimed, memory_order_relaxed) &&
            lane_try_claim(lane)) {
            if (!lane->is_spare)
                *preferred = (uint8_t)i;
            return lane;
        }
    }
    atomic_store_explicit(&lanes->were_all_claimed, true, memory_order_relaxed);
    return NULL;
}

void lane_rewind(struct lane *lane) {
    if (atomic_load_explicit(&lane->ring.tail, memory_order_relaxed) >= REWIND_AFTER &&
        lane_try_claim(lane)) {
        ring_rewind(&lane->ring);
        lane_release(lane);
    }
}
