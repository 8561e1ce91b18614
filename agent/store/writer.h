/* The thread that does a store's I/O, and the state that it shares with the callers of store.h. */
#pragma once

#include "agent/store/destination.h"
#include "agent/store/housekeeping.h"
#include "agent/store/queue.h"
#include "output/window/journal.h"
#include "support/clock.h"

#include <pthread.h>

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
    char events[LOG_MOST_EVENTS][WINDOW_EVENT_SIZE];
    struct destination destination;
    pthread_t writer;

    /* The drain thread's. */
    struct window_id naming;
    struct window *open;
    uint64_t window_count;
    int64_t last_start, last_named_start; /* Of the last window of the present instance, or -1. */
    struct log_encoder encoder;
    size_t first_checkpoint_size;
    size_t journal_size;
    unsigned idle_checkpoints;
    int64_t last_drop;

    /* The writer's. */
    struct retention retention;
    int64_t next_attempt; /* After a window could not be written; otherwise 0. */
    int64_t next_housekeeping;
    int64_t last_fault;
    bool reported_recovery_problem;

    atomic_bool has_work; /* Set under the lock. */
    atomic_bool journal_is_failing;
    atomic_bool window_is_failing;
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

/* For one of the store's events; NULL if the log lacks it. */
static inline struct metadata *store_event_metadata(const struct store *store,
                                                    struct sample_log *log, size_t event) {
    int index = sample_log_find_event(log, store->events[event]);
    return index >= 0 ? sample_log_event_metadata(log, (unsigned)index) : NULL;
}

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
