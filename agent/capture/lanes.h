/* How many producers share a few rings. A producer claims a whole lane, so it never waits, and one
 * that stalls holds up that lane alone. All signal-safe. */
#pragma once

#include "support/ring.h"

enum {
    LANE_BITS = 9,
    LANE_LIMIT = 1 << LANE_BITS,
};

struct backend;

struct lane {
    alignas(CACHE_LINE) atomic_bool is_claimed;
    uint16_t number;
    /* It has small caches, and is for moments when the others are taken. Those come first, and are
     * fewer than 256. */
    bool is_spare;
    /* These belong to whoever has the claim. */
    const struct backend *backend;
    void *tracer;
    uint32_t walks;

    _Atomic int64_t busy_time; /* an estimate of the time that producers spent here */
    struct ring ring;
};

/* A lane is set up before `count` includes it, and is never taken away. */
struct lanes {
    atomic_uint count;
    atomic_bool were_all_claimed;
    struct lane lane[LANE_LIMIT];
};

/* Tries lane `*preferred` first, and remembers the one it got, unless that is a spare. NULL if all
 * are claimed. */
struct lane *lanes_claim(struct lanes *lanes, uint8_t *preferred);

static inline bool lane_try_claim(struct lane *lane) {
    return !atomic_exchange_explicit(&lane->is_claimed, true, memory_order_acquire);
}

static inline void lane_release(struct lane *lane) {
    atomic_store_explicit(&lane->is_claimed, false, memory_order_release);
}

/* For the consumer, once it has emptied the lane. */
void lane_rewind(struct lane *lane);
