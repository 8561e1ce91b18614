#include "agent/base/notices.h"
#include "agent/profile/requests.h"
#include "agent/threads/span_cells.h"
#include "output/log_writer.h"
#include "output/reader.h"
#include "support/hash.h"
#include "tests/unit/samples/examples.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct sample_log *current;
static struct requests *requests;

static int set_up(void **state) {
    (void)state;
    current = empty_log(true, (struct spelling){0});
    requests = requests_new(current);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    requests_free(requests);
    sample_log_destroy(current);
    return 0;
}

static void rotate(void) {
    struct sample_log *next = empty_log(true, (struct spelling){0});
    requests_move_to(requests, next);
    sample_log_destroy(current);
    current = next;
}

static struct log_span span_of(uint64_t number) {
    uint64_t id = hash_word(hash_word(3 * number));
    return (struct log_span){
        {hash_word(hash_word(3 * number + 1)), hash_word(hash_word(3 * number + 2))}, id, id};
}

static uint32_t sample(uint64_t number) {
    struct log_span span = span_of(number);
    return requests_add_span(requests, &span);
}

static void end_at(uint64_t number, const char *name, int64_t duration, int64_t utc) {
    struct request_end *end = malloc(sizeof *end + strlen(name) + 1);
    *end = (struct request_end){span_of(number).trace, span_of(number).id,
                                clock_now(CLOCK_MONOTONIC), duration};
    memcpy(end->name, name, strlen(name) + 1);
    requests_note_end(requests, end, utc);
    free(end);
}

static void end(uint64_t number, const char *name, int64_t duration) {
    end_at(number, name, duration, EXAMPLE_START);
}

static size_t times_written(uint64_t number) {
    struct log_tables tables = sample_log_tables(current);
    size_t count = 0;
    for (size_t i = 0; i < tables.request_count; i++)
        count += tables.requests[i].id == span_of(number).id;
    return count;
}

static uint64_t count_of(const char *name) {
    struct log_tables tables = sample_log_tables(current);
    uint64_t count = 0;
    for (size_t i = 0; i < tables.duration_count_count; i++) {
        const struct log_duration_count *bucket = &tables.duration_counts[i];
        if (strcmp(profile_text(sample_log_stacks(current), bucket->name), name) == 0)
            count += bucket->count;
    }
    return count;
}

static void the_sampled_and_the_slowest_are_written_once(void **state) {
    (void)state;
    sample(1);
    sample(99);
    for (uint64_t number = 1; number <= 100; number++)
        end(number, "a", (int64_t)number * MICROSECOND);
    sample(2);
    sample(98);
    requests_settle(requests);
    assert_int_equal(times_written(100), 1);
    requests_complete(requests);
    for (uint64_t number = 1; number <= 100; number++) {
        if (number <= 2 || number > 95)
            sample(number);
        assert_int_equal(times_written(number), number <= 2 || number > 95);
    }
    assert_int_equal(count_of("a"), 100);
}

static void a_sample_and_its_end_meet_across_logs(void **state) {
    (void)state;
    sample(1);
    for (uint64_t number = 2; number < 10; number++)
        end(number, "a", (int64_t)number * MICROSECOND);
    rotate();
    sample(2);
    end(1, "b", 1);
    assert_int_equal(sample_log_tables(current).request_count, 2);
    assert_string_equal(
        profile_text(sample_log_stacks(current), sample_log_tables(current).requests[0].name), "a");
}

static void a_request_whose_sample_may_be_forgotten_is_written(void **state) {
    (void)state;
    int64_t start = clock_now(CLOCK_MONOTONIC);
    sample(1);
    size_t memory = requests_memory(requests);
    for (uint64_t number = 10; number < 50000; number++)
        sample(number);
    assert_int_equal(requests_memory(requests), memory);
    end(1, "a", clock_now(CLOCK_MONOTONIC) - start + SECOND);
    end(2, "a", 0);
    assert_int_equal(times_written(1), 1);
    assert_int_equal(times_written(2), 0);
}

static void end_with_unique_names(uint64_t first, uint64_t count) {
    for (uint64_t number = first; number < first + count; number++) {
        char name[32];
        snprintf(name, sizeof name, "user %d", (int)number);
        end(number, name, MILLISECOND);
    }
}

static void a_real_name_outlasts_a_flood_of_others(void **state) {
    (void)state;
    end_with_unique_names(10, 5000);
    for (uint64_t number = 1; number <= 3; number++)
        end(number, "real", MILLISECOND);
    assert_int_equal(count_of("real"), 2);
    assert_int_equal(count_of("[other]"), 5001 - 400);
    rotate();
    end_with_unique_names(10000, 5000);
    end(4, "real", MILLISECOND);
    assert_int_equal(count_of("real"), 1);
    assert_int_equal(count_of("user 10000"), 1);
}

static bool compare_log(void *expected, struct sample_log *log, struct error *error) {
    (void)error;
    assert_same_log(log, expected);
    sample_log_destroy(log);
    return true;
}

/* 300 samples a second, each in a request of its own. */
static void a_minute_of_20000_requests_a_second_takes_under_a_megabyte(void **state) {
    (void)state;
    static const char *const names[] = {"GET /cart", "GET /item/{id}", "POST /pay"};
    uint32_t stack = stack_of(current, "Shop.main;Shop.price");
    for (uint64_t number = 1; number <= 1200000; number++) {
        int64_t time =
            EXAMPLE_START + (int64_t)(50 * number + hash_word(number) % 50) * MICROSECOND;
        if (number % 66 == 0)
            sample_log_add(current, &(struct sample_row){time, .weight = 1, .stack = stack,
                                                         .span = sample(number)});
        /* The steady clock stands almost still here, so these must be short. */
        end_at(number, names[number % 3], (int64_t)(hash_word(~number) % 1000) * MICROSECOND, time);
    }
    requests_complete(requests);
    struct buffer bytes = {0};
    struct sink sink = sink_to_buffer(&bytes);
    assert_true(log_write(current, FORMAT_SAMPLES, NULL, &sink));
    assert_in_range(bytes.size, 400000, 700000);
    assert_true(log_read(&(struct reading){.name = "input",
                                           .descriptor = -1,
                                           .bytes = bytes.data,
                                           .size = bytes.size,
                                           .take_log = compare_log,
                                           .context = current},
                         NULL));
    buffer_free(&bytes);
}

static void check_end(const struct request_end *end) {
    assert_string_equal(end->name, "GET /cart");
}

static void find_lost(void *count, const char *key, const char *text) {
    if (strcmp(key, "requests_lost") == 0)
        *(size_t *)count = strtoul(strpbrk(text, "0123456789"), NULL, 10);
}

static void ends_that_find_no_room_are_counted(void **state) {
    (void)state;
    size_t size, lost = 0;
    assert_non_null(span_cells_open(&size));
    for (size_t i = 0; i < 100000; i++)
        request_ends_put(&(struct request_end){.id = 1}, "GET /cart");
    request_ends_mark();
    size_t read = request_ends_read(check_end);
    notices_visit(0, find_lost, &lost);
    assert_in_range(read, 50000, 90000);
    assert_int_equal(read + lost, 100000);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_sampled_and_the_slowest_are_written_once),
        TEST(a_sample_and_its_end_meet_across_logs),
        TEST(a_request_whose_sample_may_be_forgotten_is_written),
        TEST(a_real_name_outlasts_a_flood_of_others),
        TEST(a_minute_of_20000_requests_a_second_takes_under_a_megabyte),
        TEST(ends_that_find_no_room_are_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
