#include "support/hash.h"
#include "tests/fuzz/failing_allocator.h"
#include "tests/unit/samples/examples.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *thinning_notice(const struct sample_log *log) {
    const char *key, *value;
    for (size_t cursor = 0;
         metadata_next_other(profile_metadata(sample_log_stacks(log)), &cursor, &key, &value);)
        if (strcmp(key, "notice.thinned") == 0)
            return value;
    return "";
}

static uint64_t total_weight(const struct sample_log *log) {
    struct log_tables tables = sample_log_tables(log);
    uint64_t total = 0;
    for (size_t i = 0; i < tables.row_count; i++)
        total += tables.rows[i].weight;
    return total;
}

static void test_duration_buckets_are_narrow_and_in_order(void **state) {
    (void)state;
    for (uint32_t bucket = 0; bucket < duration_bucket(INT64_MAX); bucket++) {
        int64_t start = duration_bucket_start(bucket), next = duration_bucket_start(bucket + 1);
        assert_int_equal(duration_bucket(start), bucket);
        assert_int_equal(duration_bucket(next - 1), bucket);
        assert_true(next - start == 1 || next - start <= start / 32);
    }
}

static void test_without_times_equal_rows_are_one(void **state) {
    (void)state;
    struct sample_log *timed = example_log(true), *summed = example_log(false);
    assert_int_equal(sample_log_tables(timed).row_count, 5);
    assert_int_equal(sample_log_tables(summed).row_count, 4);
    assert_int_equal(total_weight(summed), total_weight(timed));
    assert_int_equal(sample_log_tables(summed).duration_counts[0].count, 2);
    sample_log_destroy(timed);
    sample_log_destroy(summed);
}

static void test_open_rows(void **state) {
    (void)state;
    struct sample_log *log = empty_log(true, (struct spelling){0});
    struct sample_row wait = {.event = EXAMPLE_WALL}, object = {.weight = 8, .event = EXAMPLE_LIVE};
    uint32_t freed = sample_log_open_row(log, &wait);
    sample_log_open_row(log, &object);
    sample_log_close_row(log, freed);
    assert_int_equal(sample_log_open_row(log, &wait), freed);
    wait.weight = 3;
    sample_log_update_row(log, freed, &wait);
    assert_int_equal(sample_log_tables(log).row_count, 0);

    struct sample_log *copy = sample_log_copy(log);
    sample_log_close_rows(log);
    assert_same_log(copy, log);
    struct log_tables tables = sample_log_tables(log);
    assert_int_equal(tables.row_count, 2);
    assert_true(tables.rows[0].weight == 3 && tables.rows[0].flags == ROW_CONTINUES);
    assert_true(tables.rows[1].weight == 8 && tables.rows[1].flags == 0);
    sample_log_destroy(copy);
    sample_log_destroy(log);
}

enum {
    LIMIT = 512 << 10,
    ROW_COUNT = 60000,
    RARE = 6000, /* one row in so many is a long wait, and one a short pause */
};

static void fill(struct sample_log *log, unsigned stack_count, unsigned thread_count) {
    for (unsigned i = 0; i < ROW_COUNT; i++) {
        char name[32];
        struct sample_row row = {.time = EXAMPLE_START + i * MILLISECOND,
                                 .duration = 10 * MILLISECOND,
                                 .weight = 1 + i % 3,
                                 .event = EXAMPLE_WALL};
        snprintf(name, sizeof name, "A.b;A.m%u", (unsigned)(hash_word(i) % stack_count));
        row.stack = stack_of(log, name);
        row.thread = thread_of(log, "worker", 1 + hash_word(~i) % thread_count);
        if (i % RARE == 0)
            row.duration = 300 * MILLISECOND;
        if (i % RARE == 1)
            row = (struct sample_row){row.time, MILLISECOND, 1, .event = EXAMPLE_PAUSE};
        sample_log_add(log, &row);
    }
}

static void check_thinning(unsigned stack_count, unsigned thread_count, const char *notice) {
    struct sample_log *whole = empty_log(true, (struct spelling){0});
    struct sample_log *thinned = empty_log(true, (struct spelling){0});
    sample_log_limit_memory(thinned, LIMIT);
    fill(whole, stack_count, thread_count);
    fill(thinned, stack_count, thread_count);
    assert_in_range(sample_log_memory(thinned), LIMIT / 4 * 3, LIMIT);
    assert_string_equal(thinning_notice(whole), "");
    assert_non_null(strstr(thinning_notice(thinned), notice));

    struct profile *sums = fold_event(whole, EXAMPLE_WALL);
    char *expected = collapsed_text(sums);
    assert_fold(thinned, EXAMPLE_WALL, (struct spelling){0}, expected);
    struct log_tables tables = sample_log_tables(thinned);
    size_t kept = 0;
    for (const struct sample_row *row = tables.rows; row < tables.rows + tables.row_count; row++)
        kept += !(row->flags & ROW_JOINED) && row->duration != 10 * MILLISECOND;
    assert_int_equal(kept, 2 * ROW_COUNT / RARE);
    free(expected);
    profile_destroy(sums);
    sample_log_destroy(whole);
    sample_log_destroy(thinned);
}

static void test_thinning_keeps_sums_long_waits_and_pauses(void **state) {
    (void)state;
    check_thinning(5, 2, "good only to 1 s");
    check_thinning(500, 100, "only the longest waits kept their times and threads");
}

static void test_thinning_gives_up_spelled_threads_last(void **state) {
    (void)state;
    for (int has_times = 0; has_times < 2; has_times++) {
        struct sample_log *log = empty_log(has_times, (struct spelling){.threads = true});
        sample_log_limit_memory(log, LIMIT);
        fill(log, 500, 100);
        assert_true(sample_log_memory(log) <= LIMIT);
        assert_non_null(strstr(thinning_notice(log), "threads and labels were lost"));
        assert_int_equal(total_weight(log), 2 * ROW_COUNT - ROW_COUNT / RARE);
        sample_log_destroy(log);
    }
}

static void test_a_lower_limit_takes_memory_back(void **state) {
    (void)state;
    struct sample_log *log = empty_log(true, (struct spelling){0});
    fill(log, 5, 2);
    uint64_t total = total_weight(log);
    assert_true(sample_log_memory(log) > 4 * LIMIT);
    sample_log_limit_memory(log, LIMIT);
    while (sample_log_memory(log) > LIMIT)
        assert_true(sample_log_shrink(log, false));
    assert_in_range(sample_log_memory(log), LIMIT / 2, LIMIT);
    assert_int_equal(total_weight(log), total);
    sample_log_destroy(log);
}

static void add_many_stacks(void *context) {
    struct sample_log *log = sample_log_create(*(bool *)context, (struct spelling){0});
    if (log && sample_log_add_event(log, "cpu", 0) == 0) {
        for (uint32_t i = 0; i < 1000; i++)
            sample_log_add(log, &(struct sample_row){.time = i, .weight = 1, .stack = i});
        assert_int_equal(total_weight(log), 1000);
    }
    sample_log_destroy(log);
}

static void test_no_weight_is_lost_without_memory(void **state) {
    (void)state;
    assert_true(fail_each_allocation(add_many_stacks, &(bool){true}) > 10);
    assert_true(fail_each_allocation(add_many_stacks, &(bool){false}) > 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_duration_buckets_are_narrow_and_in_order),
        cmocka_unit_test(test_without_times_equal_rows_are_one),
        cmocka_unit_test(test_open_rows),
        cmocka_unit_test(test_thinning_keeps_sums_long_waits_and_pauses),
        cmocka_unit_test(test_thinning_gives_up_spelled_threads_last),
        cmocka_unit_test(test_a_lower_limit_takes_memory_back),
        cmocka_unit_test(test_no_weight_is_lost_without_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
