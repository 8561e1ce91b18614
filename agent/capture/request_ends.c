#include "agent/capture/request_ends.h"

#include "agent/base/budget.h"
#include "agent/base/doorbell.h"
#include "agent/base/notices.h"
#include "agent/jvm/backend.h"
#include "agent/threads/span_cells.h"
#include "support/ring.h"

#include <inttypes.h>
#include <stdlib.h>

/* As with the lanes, a thread takes the first queue that is free and has room, so the later ones
 * get memory only under contention or while the drain thread is held up. */
enum {
    QUEUE_COUNT = 16,
    QUEUE_SIZE = 256 << 10,
    WAKE_DRAIN_AT = QUEUE_SIZE / 2,
    ROUNDS_OF_TRIES = 4,
};

static struct queue {
    struct ring ring;
    atomic_bool is_claimed;
    size_t mark;
} queues[QUEUE_COUNT];

static atomic_size_t memory;
static _Atomic uint64_t lost;

static bool equip(struct ring *ring) {
    if ((memory && !budget_claim(memory, QUEUE_SIZE)) || !(ring->bytes = malloc(QUEUE_SIZE)))
        return false;
    ring->capacity = QUEUE_SIZE;
    memory += QUEUE_SIZE;
    return true;
}

static bool try_put(struct queue *queue, const struct request_end *end, const char *name) {
    if (queue->is_claimed || atomic_exchange(&queue->is_claimed, true))
        return false;
    struct ring *ring = &queue->ring;
    size_t name_size = strlen(name) + 1;
    struct request_end *record =
        ring->bytes || equip(ring) ? ring_reserve(ring, sizeof *end + name_size) : NULL;
    if (record) {
        *record = *end;
        memcpy(record->name, name, name_size);
        ring_publish(ring);
    }
    atomic_store_explicit(&queue->is_claimed, false, memory_order_release);
    if (ring_used(ring) >= WAKE_DRAIN_AT)
        doorbell_ring();
    return record != NULL;
}

void request_ends_put(const struct request_end *end, const char *name) {
    for (unsigned tries = 0; tries < ROUNDS_OF_TRIES * QUEUE_COUNT; tries++) {
        if (try_put(&queues[tries % QUEUE_COUNT], end, name))
            return;
    }
    lost++;
}

void request_ends_mark(void) {
    for (size_t i = 0; span_cells && i < QUEUE_COUNT; i++)
        queues[i].mark = queues[i].ring.head;
}

static void report_losses(void) {
    static uint64_t told_lost, told_refusals;
    if (told_lost != lost) {
        notice_raise("requests_lost", LOG_LEVEL_INFO,
                     "requests ended faster than they could be read; since the JVM began, %" PRIu64
                     " are in no count, and their samples have no request",
                     told_lost = lost);
        notice_withdraw("requests_lost");
    }
    if (told_refusals != span_cells_refusals()) {
        notice_raise("spans_lost", LOG_LEVEL_INFO,
                     "too many threads were in spans at once for memlimit; since the JVM began, "
                     "%" PRIu64 " times a thread's samples were left without their span",
                     told_refusals = span_cells_refusals());
        notice_withdraw("spans_lost");
    }
    const struct backend *backend = backend_in_use;
    if (backend && !backend->java_thread_id && span_cells_have_virtual_threads())
        notice_raise("virtual_spans", LOG_LEVEL_INFO,
                     "with the %s back end, samples of running virtual threads have no span",
                     backend->name);
}

size_t request_ends_read(void (*observe)(const struct request_end *end)) {
    if (!span_cells)
        return 0;
    size_t count = 0, size;
    for (struct queue *queue = queues; queue < queues + QUEUE_COUNT; queue++) {
        const struct request_end *end;
        for (; queue->ring.tail < queue->mark && (end = ring_front(&queue->ring, &size)); count++) {
            observe(end);
            ring_pop(&queue->ring);
        }
    }
    report_losses();
    return count;
}

size_t request_ends_memory(void) {
    return memory;
}
