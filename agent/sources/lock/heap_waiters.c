/* Among very many threads, a subset seldom has one of a few waiters. But one is enough to reveal
 * the lock, and from the next time on its queue gives them all. Each lock is counted in just one of
 * the two ways, chosen before the subset is looked at, so the totals stay fair. */
#include "agent/sources/lock/heap_waiters.h"

static void add_if_waiting(struct heap_waiters *waiters, const struct listing *listing,
                           const struct listed_thread *thread, uintptr_t lock) {
    struct sighted_wait *wait = &waiters->waits[waiters->count];
    wait->thread = thread;
    if (heap_locks_awaited_by(listing, thread, &wait->lock) && wait->lock.address == lock)
        waiters->count++;
}

static void read_queues(struct heap_waiters *waiters, const struct listing *listing) {
    size_t queued = 0;
    for (size_t i = waiters->queue_count; i > 0; i--) {
        struct heap_lock *lock = &waiters->queues[i - 1];
        size_t at = queued;
        if (!heap_locks_list_queue(listing, lock, waiters->queued, &queued, MOST_QUEUED))
            *lock = waiters->queues[--waiters->queue_count];
        for (; at < queued; at++)
            add_if_waiting(waiters, listing, &waiters->queued[at], lock->address);
    }
}

static size_t place_of(const struct heap_waiters *waiters, uintptr_t lock) {
    size_t at = 0;
    while (at < waiters->queue_count && waiters->queues[at].address != lock)
        at++;
    return at;
}

bool heap_waiters_find(struct heap_waiters *waiters, const struct listing *listing) {
    const struct heap_reader *heap = &listing->heap;
    bool reads_queues = listing->is_subset && heap->layout->references == REFERENCES_PLAIN;
    if (!reads_queues || heap->collections != waiters->collections)
        waiters->queue_count = 0;
    waiters->collections = heap->collections;
    waiters->count = 0;
    read_queues(waiters, listing);

    size_t queues_read = waiters->queue_count;
    for (size_t i = 0; i < listing->thread_count; i++) {
        struct sighted_wait *wait = &waiters->waits[waiters->count];
        wait->thread = &listing->threads[i];
        if (!heap_locks_awaited_by(listing, wait->thread, &wait->lock))
            continue;
        size_t at = place_of(waiters, wait->lock.address);
        waiters->count += at >= queues_read;
        if (reads_queues && at == waiters->queue_count && at < MOST_QUEUES)
            waiters->queues[waiters->queue_count++] = wait->lock;
    }
    return heap_end(heap);
}
