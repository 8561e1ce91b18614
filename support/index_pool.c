#include "support/index_pool.h"

static uint64_t with_top(uint64_t old, uint32_t index) {
    return ((old >> 32) + 1) << 32 | index;
}

static uint32_t take_returned(struct index_pool *pool) {
    uint64_t old = pool->returned;
    while ((uint32_t)old != 0 &&
           !atomic_compare_exchange_weak(&pool->returned, &old,
                                         with_top(old, pool->links[(uint32_t)old]))) {
    }
    return (uint32_t)old;
}

static uint32_t take_unused(struct index_pool *pool) {
    unsigned highest = pool->highest;
    while (highest < pool->limit) {
        if (atomic_compare_exchange_weak(&pool->highest, &highest, highest + 1))
            return highest + 1;
    }
    return 0;
}

uint32_t index_pool_take(struct index_pool *pool) {
    uint32_t index = take_returned(pool);
    return index ? index : take_unused(pool);
}

void index_pool_return(struct index_pool *pool, uint32_t index) {
    uint64_t old = pool->returned;
    do {
        atomic_store_explicit(&pool->links[index], (uint32_t)old, memory_order_relaxed);
    } while (!atomic_compare_exchange_weak(&pool->returned, &old, with_top(old, index)));
}
