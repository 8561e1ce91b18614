/* Chooses which allocations are sampled, and takes their stacks. It runs inside other people's
 * malloc: it takes no lock, allocates nothing, keeps errno and uses no thread-local storage. */
#pragma once

#include "agent/sources/native_memory/blocks.h"
#include "support/thread_id.h"

enum {
    METER_BITS = 12
};

/* A thread finds its meter by its thread pointer. Meters outlive threads, which gives brief ones
 * their share, and two threads that come to share one lose little but time. */
struct meter {
    _Alignas(CACHE_LINE) void *_Atomic owner;
    /* Bytes before the next sampled one. Counting an allocation always changes it. */
    _Atomic int64_t left;
    _Atomic int64_t interval; /* for which `left` was drawn */
    _Atomic uint64_t random;
};

__attribute__((visibility("hidden"))) extern struct meter meters[1 << METER_BITS];
/* A block of this size is always sampled, and stands for itself. */
__attribute__((visibility("hidden"))) extern atomic_size_t meter_certain_size;

struct meter *meter_of_thread(void);

/* NULL unless the thread's meter is in the first place to look. */
static inline struct meter *meter_at_hand(void) {
    void *thread = current_thread_pointer();
    struct meter *meter = &meters[address_hash(thread) >> (64 - METER_BITS)];
    return atomic_load_explicit(&meter->owner, memory_order_relaxed) == thread ? meter : NULL;
}

static inline int64_t meter_left(const struct meter *meter) {
    return atomic_load_explicit(&meter->left, memory_order_relaxed);
}

/* Counts the bytes, unless the allocation must go to meter_sample(). */
static inline bool meter_passes(struct meter *meter, int64_t left, size_t size) {
    if (UNLIKELY(left <= (int64_t)size ||
                 size >= atomic_load_explicit(&meter_certain_size, memory_order_relaxed)))
        return false;
    atomic_store_explicit(&meter->left, left - (int64_t)size, memory_order_relaxed);
    return true;
}

/* Returns the number of a block that the caller must have followed, or 0. */
uint32_t meter_sample(struct meter *meter, size_t size);

/* Not for hooks. With 0, nothing is sampled. */
void meters_set_interval(int64_t interval);
/* Makes room for new threads. Those that still run take a meter again. */
void meters_disown(void);
size_t meters_memory(void);
