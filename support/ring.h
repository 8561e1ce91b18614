/* A queue of records for one producer and one consumer at a time. Records are contiguous, and
 * aligned to 8 bytes. All signal-safe. */
#pragma once

#include "support/common.h"

#include <stdalign.h>
#include <stdatomic.h>

/* Zero-initialised but for `bytes` and `capacity`, which is a power of two. */
struct ring { // NOLINT(clang-analyzer-optin.performance.Padding): each side has its own cache line
    unsigned char *bytes;
    size_t capacity;
    size_t reserved_end;
    atomic_size_t head;
    alignas(CACHE_LINE) atomic_size_t tail;
};

/* NULL if there is no room. Without ring_publish(), a reservation has no effect. */
void *ring_reserve(struct ring *ring, size_t size);
void ring_publish(struct ring *ring);
size_t ring_used(const struct ring *ring);

/* For a producer that is about to write: starts the cache misses. */
static inline void ring_fetch_head(const struct ring *ring) {
    size_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
    for (size_t line = 0; line < 3; line++)
        __builtin_prefetch(ring->bytes + ((head + line * CACHE_LINE) & (ring->capacity - 1)), 1);
}

/* The oldest record, or NULL. It stays valid until ring_pop(). */
const void *ring_front(struct ring *ring, size_t *size);
void ring_pop(struct ring *ring);

/* Sends an empty ring back to its first bytes, so that the later pages stay untouched. The caller
 * must be both the producer and the consumer. */
void ring_rewind(struct ring *ring);

/* The largest capacity that is at most `bytes`, within two bounds that are capacities. */
static inline size_t ring_capacity_for(size_t bytes, size_t least, size_t most) {
    while (most > least && most > bytes)
        most /= 2;
    return most;
}
