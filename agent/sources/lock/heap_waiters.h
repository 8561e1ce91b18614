/* Finds the virtual threads that wait for the locks of java.util.concurrent. For the drain thread.
 */
#pragma once

#include "agent/sources/lock/heap_locks.h"

enum {
    MOST_QUEUED = 512,
    MOST_QUEUES = 8,
};

struct sighted_wait {
    const struct listed_thread *thread;
    struct heap_lock lock;
};

/* Zero-initialised is ready. */
struct heap_waiters {
    size_t count;
    struct sighted_wait waits[MOST_LISTED + MOST_QUEUED];

    /* The locks whose queues are read, for as long as no collection can have moved them. */
    uint32_t collections;
    size_t queue_count;
    struct heap_lock queues[MOST_QUEUES];
    struct listed_thread queued[MOST_QUEUED];
};

/* The waits are good for as long as the listing is. False if the collector got in the way. */
bool heap_waiters_find(struct heap_waiters *waiters, const struct listing *listing);
