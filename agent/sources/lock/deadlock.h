/* Finds a cycle among the threads that wait for each other, and keeps a notice of it standing. For
 * any thread; not signal-safe. */
#pragma once

#include "support/clock.h"
#include "support/common.h"

#define DEADLOCK_PERIOD (500 * MILLISECOND)

enum {
    MOST_WAIT_EDGES = 128
};

/* A wait with no time limit, for a lock that only its holder can release. */
struct wait_edge {
    uint64_t waiter, holder;
    uint64_t mark; /* tells it from the thread's other waits; 0 if it has had none */
    uint32_t lock;
    uint32_t sightings;
    bool is_on_cycle;
    char thread_name[40];
    char lock_name[56];
};

/* Who reports: each replaces its own edges, once in a period. */
enum edge_source {
    EDGES_OF_WATCHER,
    EDGES_OF_UNMOUNTED,
    EDGE_SOURCE_COUNT
};

/* `thread_name` may be empty, and `lock_signature` NULL. */
void deadlock_describe(struct wait_edge *edge, const char *thread_name, const char *lock_signature);

void deadlock_report(enum edge_source source, const struct wait_edge *edges, size_t count);

/* Whether some edge leads to that thread. Only then can its own wait be part of a cycle. */
bool deadlock_is_awaited(uint64_t thread);
