#include "support/ring.h"

/* A record starts with its size. This one says that the next record is at the ring's start. */
#define WRAP UINT64_MAX

static uint64_t *header_at(const struct ring *ring, size_t position) {
    return (uint64_t *)(ring->bytes + (position & (ring->capacity - 1)));
}

static size_t bytes_to_end(const struct ring *ring, size_t position) {
    return ring->capacity - (position & (ring->capacity - 1));
}

static size_t footprint(size_t size) {
    return sizeof(uint64_t) + align_up(size, sizeof(uint64_t));
}

HOT_CODE void *ring_reserve(struct ring *ring, size_t size) {
    if (size > ring->capacity)
        return NULL;
    size_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
    size_t tail = atomic_load_explicit(&ring->tail, memory_order_acquire);
    size_t start = head;
    if (footprint(size) > bytes_to_end(ring, head))
        start += bytes_to_end(ring, head);
    size_t end = start + footprint(size);
    if (end - tail > ring->capacity)
        return NULL;

    if (start != head)
        *header_at(ring, head) = WRAP;
    *header_at(ring, start) = size;
    ring->reserved_end = end;
    return header_at(ring, start) + 1;
}

HOT_CODE void ring_publish(struct ring *ring) {
    atomic_store_explicit(&ring->head, ring->reserved_end, memory_order_release);
}

HOT_CODE size_t ring_used(const struct ring *ring) {
    size_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);
    return atomic_load_explicit(&ring->head, memory_order_relaxed) - tail;
}

const void *ring_front(struct ring *ring, size_t *size) {
    size_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);
    if (tail == atomic_load_explicit(&ring->head, memory_order_acquire))
        return NULL;
    if (*header_at(ring, tail) == WRAP) {
        tail += bytes_to_end(ring, tail);
        atomic_store_explicit(&ring->tail, tail, memory_order_release);
    }
    *size = *header_at(ring, tail);
    return header_at(ring, tail) + 1;
}

void ring_pop(struct ring *ring) {
    size_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);
    atomic_store_explicit(&ring->tail, tail + footprint(*header_at(ring, tail)),
                          memory_order_release);
}

void ring_rewind(struct ring *ring) {
    if (ring_used(ring) != 0)
        return;
    atomic_store_explicit(&ring->head, 0, memory_order_relaxed);
    atomic_store_explicit(&ring->tail, 0, memory_order_relaxed);
}
