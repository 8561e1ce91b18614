#include "agent/sources/wall/ration.h"

#include "tests/unit/unit.h"

enum {
    COUNT = 100,
    BUSY_COUNT = 2,
    ROUNDS = 20000
};

static int64_t weight_of(size_t i) {
    return 1 + (int64_t)i % 5;
}

static void fill(struct candidate *candidates) {
    for (size_t i = 0; i < COUNT; i++) {
        enum need need = i < BUSY_COUNT ? NEED_BUSY : i % 3 ? NEED_PASSING : NEED_LASTING;
        candidates[i] = (struct candidate){.need = need, .weight = weight_of(i)};
    }
}

static void every_signal_is_used_and_no_weight_is_lost(void **state) {
    (void)state;
    uint64_t random = 1;
    for (size_t signals = 3; signals < 2 * (size_t)COUNT; signals++) {
        struct candidate candidates[COUNT];
        fill(candidates);
        ration_signals(candidates, COUNT, signals, &random);
        size_t chosen = 0;
        int64_t gained = 0;
        for (size_t i = 0; i < COUNT; i++) {
            chosen += candidates[i].weight > 0;
            gained += candidates[i].weight - weight_of(i);
        }
        assert_int_equal(chosen, smaller(signals, COUNT));
        assert_int_equal(gained, 0);
    }
}

static void each_keeps_its_weight_on_average_and_a_few_busy_ones_always(void **state) {
    (void)state;
    uint64_t random = 1;
    int64_t sums[COUNT] = {0};
    for (size_t round = 0; round < ROUNDS; round++) {
        struct candidate candidates[COUNT];
        fill(candidates);
        ration_signals(candidates, COUNT, 20, &random);
        for (size_t i = 0; i < COUNT; i++)
            sums[i] += candidates[i].weight;
    }
    for (size_t i = 0; i < COUNT; i++) {
        int64_t truth = ROUNDS * weight_of(i), margin = i < BUSY_COUNT ? 0 : truth / 6;
        assert_in_range(sums[i], truth - margin, truth + margin);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_signal_is_used_and_no_weight_is_lost),
        cmocka_unit_test(each_keeps_its_weight_on_average_and_a_few_busy_ones_always)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
