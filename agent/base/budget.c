#include "agent/base/budget.h"

enum {
    DEFAULT_LIMIT = 64 << 20,
    /* Several parts may be growing at once. */
    LARGEST_SHARE = 4,
};

static atomic_size_t limit = DEFAULT_LIMIT;
static atomic_size_t spare = DEFAULT_LIMIT;

size_t budget_limit(void) {
    return limit;
}

size_t budget_spare(void) {
    return smaller(spare, limit);
}

size_t budget_most(void) {
    return limit / LARGEST_SHARE;
}

size_t budget_cap(size_t held) {
    return smaller(budget_most(), held + budget_spare() / LARGEST_SHARE);
}

bool budget_claim(size_t held, size_t more) {
    size_t left = spare;
    while (left >= more && held + more <= budget_most()) {
        if (atomic_compare_exchange_weak(&spare, &left, left - more))
            return true;
    }
    return false;
}

uint32_t budget_take_index(struct index_pool *pool, size_t item_cost) {
    return index_pool_has_returned(pool) || budget_claim(pool->highest * item_cost, item_cost)
               ? index_pool_take(pool)
               : 0;
}

void budget_set_limit(size_t bytes) {
    limit = bytes;
}

void budget_set_spare(size_t bytes) {
    spare = bytes;
}
