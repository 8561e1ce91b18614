#include "support/index_pool.h"

#include <pthread.h>

#include "tests/unit/unit.h"

enum {
    LIMIT = 4,
    THREADS = 8,
    ROUNDS = 200000
};

static atomic_uint links[LIMIT + 1];
static struct index_pool pool = {.links = links, .limit = LIMIT};
static atomic_bool is_held[LIMIT + 1];
static atomic_uint clashes;

static void *take_and_return(void *unused) {
    for (int i = 0; i < ROUNDS; i++) {
        uint32_t index = index_pool_take(&pool);
        if (!index)
            continue;
        if (atomic_exchange(&is_held[index], true))
            clashes++;
        is_held[index] = false;
        index_pool_return(&pool, index);
    }
    return unused;
}

static void no_number_is_held_twice_or_lost(void **state) {
    (void)state;
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, take_and_return, NULL), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(clashes, 0);

    unsigned seen = 0;
    for (int i = 0; i < LIMIT; i++)
        seen |= 1U << index_pool_take(&pool);
    assert_int_equal(seen, (1U << (LIMIT + 1)) - 2);
    assert_int_equal(index_pool_take(&pool), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_number_is_held_twice_or_lost)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
