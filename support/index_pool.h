/* Hands out the numbers from 1 to a limit, the most recently returned first, so that the arrays
 * that they index stay small. For any thread; takes no lock. */
#pragma once

#include "support/common.h"

#include <stdatomic.h>

/* Set `links` and `limit`; the rest starts as zero. */
struct index_pool {
    atomic_uint *links; /* limit + 1 of them */
    uint32_t limit;
    atomic_uint highest;
    _Atomic uint64_t returned; /* the top of a stack, below a count of its changes */
};

static inline bool index_pool_has_returned(const struct index_pool *pool) {
    return (uint32_t)pool->returned != 0;
}

/* 0 if all are taken. */
uint32_t index_pool_take(struct index_pool *pool);
void index_pool_return(struct index_pool *pool, uint32_t index);
