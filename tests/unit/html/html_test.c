#include "output/html/encoding.h"
#include "output/html/tables.h"
#include "tests/fuzz/failing_allocator.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const int64_t minute = 60000000000;

static uint32_t add_root_frame(struct profile *profile, const char *name, uint64_t count) {
    uint32_t node = profile_child(profile, PROFILE_ROOT, profile_intern_name(profile, name));
    profile_add(profile, node, count);
    return node;
}

static void numbers_are_packed_five_bits_at_a_time(void **state) {
    (void)state;
    struct buffer packed = {0};
    html_pack_number(&packed, 31);
    html_pack_number(&packed, 33);
    html_pack_number(&packed, UINT64_MAX);
    assert_string_equal(packed.data, "VX1____________F");
    buffer_free(&packed);
}

static void strings_are_valid_utf8_that_cannot_end_their_element(void **state) {
    (void)state;
    struct buffer out = {0};
    html_append_string(&out, "</script>\"\\\né\xff");
    assert_string_equal(out.data, "\"\\u003c/script>\\u0022\\u005c\\u000aé\uFFFD\"");
    buffer_free(&out);
}

static void frames_without_counts_are_left_out(void **state) {
    (void)state;
    struct profile *profile = profile_create();
    add_root_frame(profile, "Shop.sold", 1);
    add_root_frame(profile, "Shop.unsold", 0);
    struct buffer out = {0};
    assert_true(html_write(&(struct html_page){.profile = profile}, &out, NULL));
    assert_non_null(strstr(out.data, "\"Shop.sold\""));
    assert_null(strstr(out.data, "Shop.unsold"));
    buffer_free(&out);
    profile_destroy(profile);
}

enum {
    CPU,
    PAUSE,
    LIVE
};

/* A minute with a sample in each of 600 requests, a pause, and a snapshot. */
static struct sample_log *make_window(int64_t number) {
    struct sample_log *log = sample_log_create(true, (struct spelling){0});
    struct profile *stacks = sample_log_stacks(log);
    struct metadata *metadata = profile_metadata(stacks);
    int64_t start = metadata->start = (number + 1) * minute;
    metadata->end = start + minute;
    strcpy(metadata->instance, "one");
    sample_log_add_event(log, "cpu", 0);
    sample_log_add_event(log, "pause", TRAIT_DETAIL_ONLY);
    sample_log_add_event(log, "live", TRAIT_SNAPSHOT);
    uint32_t stack = add_root_frame(stacks, "Shop.main", 0);
    uint32_t name = profile_intern_text(stacks, "GET", 3);
    for (uint64_t i = 0; i < 600; i++) {
        uint64_t id = (uint64_t)number * 600 + i + 1;
        int64_t time = start + (int64_t)i * (minute / 600);
        sample_log_add_request(
            log, &(struct log_request){
                     {0, id}, id, time, id == 77 ? minute : 1000 + (int64_t)(id % 997) * 8, name});
        char leaf[32];
        snprintf(leaf, sizeof leaf, "Shop.m%d", (int)(id % 31));
        uint32_t callee = profile_child(stacks, stack, profile_intern_name(stacks, leaf));
        uint32_t thread = sample_log_intern_thread(log, "pool-1", 6, i % 4 + 1, false);
        uint32_t span = sample_log_intern_span(log, &(struct log_span){{0, id}, id, id});
        sample_log_add(log,
                       &(struct sample_row){time, 0, 3, callee, 0, thread, 0, span, CPU, 0, 0});
    }
    sample_log_add(log, &(struct sample_row){start, minute / 10, 1, stack, .event = PAUSE});
    sample_log_add(log, &(struct sample_row){start, 0, 100, stack, .event = LIVE});
    sample_log_add_reading(log, &(struct process_reading){start + minute, minute, 1, 0, 1, 1});
    return log;
}

static void long_recording_is_bounded_and_loses_nothing(void **state) {
    (void)state;
    enum {
        WINDOWS = 300,
        MOST_ROWS = 4000
    };
    struct html_recording *recording = html_recording_create(NULL, MOST_ROWS);
    for (int64_t i = 0; i < WINDOWS; i++) {
        struct sample_log *log = make_window(i);
        assert_true(html_recording_add_whole(recording, log, NULL));
        assert_in_range(recording->row_count, 1, MOST_ROWS + 1);
        sample_log_destroy(log);
    }
    steps_finish(recording);
    uint64_t in_time = 0, in_levels = 0, in_requests = 0, of_slowest = 0, pauses = 0,
             last_snapshot = 0;
    struct log_tables subjects = sample_log_tables(recording->subjects.ids);
    for (size_t i = 0; i < recording->row_count; i++) {
        const struct page_row *row = &recording->rows[i];
        in_time +=
            row->event == CPU && !(row->flags & (ROW_OF_REQUESTS | ROW_LEVEL)) ? row->weight : 0;
        in_levels += row->event == CPU && row->flags & ROW_LEVEL ? row->weight : 0;
        in_requests += row->request ? row->weight : 0;
        of_slowest += subjects.spans[row->request].trace.low == 77 ? row->weight : 0;
        pauses += row->event == PAUSE && row->duration == minute / 10;
        last_snapshot += row->event == LIVE && row->peer == WINDOWS - 1 ? row->weight : 0;
    }
    assert_int_equal(in_time, 3 * 600 * WINDOWS);
    assert_int_equal(in_levels, in_time);
    assert_int_equal(in_requests, in_time);
    assert_int_equal(of_slowest, 3);
    assert_int_equal(pauses, WINDOWS);
    assert_int_equal(last_snapshot, 100);
    assert_in_range(recording->step, minute, 15 * minute);
    assert_in_range(subjects.span_count, 50, 200);
    html_recording_destroy(recording);
}

static void write_in_steps(void *log) {
    struct html_recording *recording = html_recording_create(NULL, 400);
    struct buffer out = {0};
    struct sink sink = sink_to_buffer(&out);
    bool is_written = recording && html_recording_add_whole(recording, log, NULL) &&
                      html_recording_write(recording, &(struct html_page){0}, &sink);
    assert_int_equal(is_written, !allocation_has_failed());
    buffer_free(&out);
    html_recording_destroy(recording);
}

static void every_failed_allocation_is_reported(void **state) {
    (void)state;
    struct sample_log *log = make_window(0);
    assert_true(fail_each_allocation(write_in_steps, log) > 20);
    sample_log_destroy(log);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_packed_five_bits_at_a_time),
        cmocka_unit_test(strings_are_valid_utf8_that_cannot_end_their_element),
        cmocka_unit_test(frames_without_counts_are_left_out),
        cmocka_unit_test(long_recording_is_bounded_and_loses_nothing),
        cmocka_unit_test(every_failed_allocation_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
