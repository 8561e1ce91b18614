/* What the two halves of the store share: store.c, for its callers, and writer.c. */
#pragma once

#include "agent/store/destination.h"
#include "agent/store/queue.h"
#include "agent/store/retention.h"
#include "output/window/journal_encoder.h"
#include "support/clock.h"

#include <pthread.h>
#include <stdatomic.h>

/* One event's run of windows. */
struct series {
    struct window *open;
    uint64_t count;
    int64_t last_start; /* In the name of its last window under the present instance, or -1. */
    struct journal_encoder encoder;
    size_t first_checkpoint_size;
    size_t journal_size;
    unsigned idle_checkpoints;
};

enum start_check {
    CHECK_RUNNING,
    CHECK_PASSED,
    CHECK_FAILED,
    CHECK_OVERDUE,
};

struct store {
    /* Set before the writer starts. */
    struct window_id first;
    int64_t loop;
    size_t queue_limit;
    size_t event_count;
    struct destination destination;
    pthread_t writer;

    /* The drain thread's. */
    struct window_id naming;
    struct series *series;
    int64_t last_drop;

    /* The writer's. */
    struct retention retention;
    int64_t next_attempt; /* After a failed delivery; otherwise 0. */
    int64_t next_chores;
    int64_t last_fault;
    bool reported_recovery_problem;

    atomic_bool has_work; /* Set under the lock. */
    atomic_bool journal_is_failing;
    atomic_bool delivery_is_failing;
    _Atomic int64_t busy_since;    /* When the writer began its present step; 0 if it sleeps. */
    _Atomic int64_t closing_since; /* Set under the lock. */
    _Atomic size_t encoder_memory;

    pthread_mutex_t lock; /* Never held during I/O. */
    pthread_cond_t writer_wakes;
    pthread_cond_t caller_wakes;
    struct queue queue;
    enum start_check check;
    bool takes_journals;
    bool writer_is_done;
    bool is_abandoned; /* Closing gave up waiting, so the writer frees the store. */
    uint64_t written_windows;
    uint64_t recovered_windows;
    struct error last_error;
};

void *store_run_writer(void *store);
void store_free(struct store *store);

/* With the lock held, waits for a signal or a time on CLOCK_MONOTONIC. False once it has passed. */
static inline bool store_wait(struct store *store, pthread_cond_t *condition, int64_t deadline) {
    struct timespec until = to_timespec(deadline);
    return pthread_cond_timedwait(condition, &store->lock, &until) == 0;
}

/* A fault is logged when it begins, and again only if it comes back after a long time. */
static inline bool fault_is_new(int64_t *last_seen) {
    int64_t now = clock_now(CLOCK_MONOTONIC);
    bool is_new = *last_seen == 0 || now - *last_seen > 3600 * SECOND;
    *last_seen = now;
    return is_new;
}
