#include "output/log_writer.h"
#include "output/reader.h"
#include "output/window/journal.h"
#include "support/hash.h"
#include "tests/fuzz/failing_allocator.h"
#include "tests/unit/samples/examples.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct logs {
    struct sample_log *items[4];
    size_t count;
    int64_t unwanted_start;
    struct error error;
};

static bool keep_log(void *context, struct sample_log *log, struct error *error) {
    (void)error;
    struct logs *logs = context;
    logs->items[logs->count++] = log;
    return true;
}

static bool is_wanted(void *context, const struct metadata *metadata) {
    return metadata->start == 0 || metadata->start != ((struct logs *)context)->unwanted_start;
}

static bool read_logs(const struct buffer *bytes, struct logs *logs) {
    return log_read(&(struct reading){.name = "input",
                                      .descriptor = -1,
                                      .bytes = bytes->data,
                                      .size = bytes->size,
                                      .take_log = keep_log,
                                      .wants = is_wanted,
                                      .context = logs},
                    &logs->error);
}

static void free_logs(struct logs *logs) {
    while (logs->count > 0)
        sample_log_destroy(logs->items[--logs->count]);
}

static struct sample_log *closed_example(bool has_times) {
    struct sample_log *log = example_log(has_times);
    sample_log_close_rows(log);
    return log;
}

static void append_log(struct buffer *bytes, const struct sample_log *log,
                       enum profile_format format) {
    struct sink sink = sink_to_buffer(bytes);
    assert_true(log_write(log, format, "cpu", &sink));
}

static void joined_files_give_each_log_that_is_wanted(void **state) {
    (void)state;
    struct sample_log *written[] = {closed_example(true), closed_example(true),
                                    closed_example(false),
                                    empty_log(true, (struct spelling){1, 0, 1, 0})};
    struct logs logs = {.unwanted_start = profile_metadata(sample_log_stacks(written[1]))->start +=
                        SECOND};
    struct buffer bytes = {0};
    for (size_t i = 0; i < COUNT_OF(written); i++)
        append_log(&bytes, written[i], FORMAT_SAMPLES);
    assert_true(read_logs(&bytes, &logs));
    assert_int_equal(logs.count, 3);
    for (size_t i = 0; i < logs.count; i++)
        assert_same_log(logs.items[i], written[i + (i > 0)]);
    /* What no row refers to is left out. */
    assert_int_equal(profile_node_count(sample_log_stacks(logs.items[0])),
                     profile_node_count(sample_log_stacks(written[0])) - 2);
    assert_int_equal(sample_log_tables(logs.items[0]).thread_count, 3);
    free_logs(&logs);
    for (size_t i = 0; i < COUNT_OF(written); i++)
        sample_log_destroy(written[i]);
    buffer_free(&bytes);
}

static void the_stored_fixtures_still_read(void **state) {
    (void)state;
    struct sample_log *expected = closed_example(true);
    const char *const paths[] = {FIXTURES "/example-v1.samples", FIXTURES "/example-v2.journal"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct buffer bytes = read_bytes(paths[i]);
        struct logs logs = {0};
        assert_true(read_logs(&bytes, &logs));
        assert_same_log(logs.items[0], expected);
        free_logs(&logs);
        buffer_free(&bytes);
    }
    sample_log_destroy(expected);
}

static void a_reader_of_sums_gets_the_collapsed_file(void **state) {
    (void)state;
    struct sample_log *log = sample_log_create(true, (struct spelling){.lines = true});
    sample_log_add_event(log, "pause", TRAIT_DETAIL_ONLY);
    sample_log_add_event(log, "cpu", 0);
    for (uint8_t event = 0; event < 2; event++)
        sample_log_add(log, &(struct sample_row){
                                .weight = 2, .stack = stack_of(log, "A.b:3_[j]"), .event = event});
    struct buffer bytes = {0};
    append_log(&bytes, log, FORMAT_SAMPLES);
    append_log(&bytes, log, FORMAT_SAMPLES);
    struct profile *profile = profile_create();
    assert_true(profile_read_bytes(profile, bytes.data, bytes.size, "input", NULL));
    assert_stacks(profile, "A.b:3 4\n");
    profile_destroy(profile);
    sample_log_destroy(log);
    buffer_free(&bytes);
}

static void a_reader_of_logs_gets_every_format(void **state) {
    (void)state;
    static const enum profile_format formats[] = {FORMAT_COLLAPSED, FORMAT_COLLAPSED_GZIP,
                                                  FORMAT_PPROF};
    struct sample_log *log = closed_example(true);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct buffer bytes = {0};
        struct logs logs = {0};
        append_log(&bytes, log, formats[i]);
        assert_true(read_logs(&bytes, &logs));
        assert_int_equal(logs.count, 1);
        assert_fold(logs.items[0], 0, (struct spelling){.no_native = true},
                    formats[i] == FORMAT_PPROF
                        ? "Shop.main 1\n[endpoint=/cart];[span_name=GET /cart];"
                          "[span_id=000000000000004d];Shop.main;Shop.price 3\n"
                        : "Shop.main 1\n[endpoint=/cart];Shop.main;Shop.price 3\n");
        free_logs(&logs);
        buffer_free(&bytes);
    }
    sample_log_destroy(log);
}

static void every_cut_and_every_flipped_bit_is_an_error(void **state) {
    (void)state;
    struct buffer bytes = read_bytes(FIXTURES "/example-v1.samples");
    struct logs logs = {0};
    for (size_t size = 1; size < bytes.size; size++)
        assert_false(read_logs(&(struct buffer){.data = bytes.data, .size = size}, &logs));
    assert_string_equal(logs.error.text, "input: it is cut short");
    for (size_t bit = 0; bit < bytes.size * 8; bit++) {
        bytes.data[bit / 8] ^= (char)(1 << bit % 8);
        assert_false(read_logs(&bytes, &logs));
        bytes.data[bit / 8] ^= (char)(1 << bit % 8);
    }
    assert_int_equal(logs.count, 0);
    buffer_append_text(&bytes, "main;work 12\n");
    assert_false(read_logs(&bytes, &logs));
    assert_string_equal(logs.error.text, "input: something else follows the samples");
    free_logs(&logs);
    buffer_free(&bytes);
}

static void a_minute_of_2000_idle_threads_takes_under_20_kb(void **state) {
    (void)state;
    enum {
        THREADS = 2000
    };
    struct sample_log *log = empty_log(true, (struct spelling){0});
    uint32_t stack = stack_of(log, "Thread.run:840;Pool.take:12;Unsafe.park;pthread_cond_wait");
    for (int i = 1; i <= THREADS; i++) {
        char name[32];
        snprintf(name, sizeof name, "pool-1-thread-%d", i);
        int64_t start =
            EXAMPLE_START - 100 * SECOND + i * 100000 + (int64_t)(hash_word(i) % 100000);
        sample_log_open_row(log, &(struct sample_row){.time = start,
                                                      .duration = EXAMPLE_START - start,
                                                      .stack = stack,
                                                      .thread = thread_of(log, name, 4000 + i),
                                                      .event = EXAMPLE_WALL,
                                                      .state = THREAD_STATE_PARKED});
    }
    struct log_encoder encoder = {0};
    struct buffer bytes = {0};
    for (int checkpoint = 0; checkpoint < 80; checkpoint++) {
        for (uint32_t handle = 1; handle <= THREADS; handle++) {
            struct sample_row row = *sample_log_row(log, handle);
            row.weight += 15;
            row.duration += 750 * MILLISECOND + checkpoint;
            sample_log_update_row(log, handle, &row);
        }
        profile_metadata(sample_log_stacks(log))->end += 750 * MILLISECOND;
        profile_metadata(sample_log_stacks(log))->profiler_cpu += 123457;
        journal_append_checkpoint(&encoder, log, false, &bytes);
    }
    sample_log_close_rows(log);
    append_log(&bytes, log, FORMAT_SAMPLES);
    assert_in_range(bytes.size, 8000, 20000);
    encoder_reset(&encoder);
    sample_log_destroy(log);
    buffer_free(&bytes);
}

static void write_and_read(void *log) {
    struct buffer bytes = {0};
    struct sink sink = sink_to_buffer(&bytes);
    struct logs logs = {0};
    bool is_whole = log_write(log, FORMAT_SAMPLES, NULL, &sink) && read_logs(&bytes, &logs);
    assert_true(is_whole || allocation_has_failed());
    stop_failing_allocations();
    if (is_whole)
        assert_same_log(logs.items[0], log);
    else if (!sink.failure)
        assert_non_null(strstr(logs.error.text, "memory"));
    free_logs(&logs);
    buffer_free(&bytes);
}

static void a_failed_allocation_gives_an_error_or_the_whole_log(void **state) {
    (void)state;
    struct sample_log *log = closed_example(true);
    assert_true(fail_each_allocation(write_and_read, log) > 10);
    sample_log_destroy(log);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(joined_files_give_each_log_that_is_wanted),
        cmocka_unit_test(the_stored_fixtures_still_read),
        cmocka_unit_test(a_reader_of_sums_gets_the_collapsed_file),
        cmocka_unit_test(a_reader_of_logs_gets_every_format),
        cmocka_unit_test(every_cut_and_every_flipped_bit_is_an_error),
        cmocka_unit_test(a_minute_of_2000_idle_threads_takes_under_20_kb),
        cmocka_unit_test(a_failed_allocation_gives_an_error_or_the_whole_log),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
