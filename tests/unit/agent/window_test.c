#include "agent/profile/window.h"
#include "agent/sources/source.h"
#include "agent/sources/sources.h"
#include "output/collapsed.h"
#include "output/samples/fold.h"
#include "tests/fuzz/failing_allocator.h"

#include <stdio.h>
#include <string.h>

#include "tests/unit/unit.h"

#define INTERVAL (10 * MILLISECOND)

static const struct java_method methods[] = {
    {"A", "main", "()V", "", false},
    {"A", "left", "()V", "", false},
    {"A", "right", "()V", "", false},
};
static const struct frame root = {.id = 0, .line = 1, .method = &methods[0]};
static const struct frame left = {.id = 1, .line = 2, .kind = FRAME_INLINED, .method = &methods[1]};
static const struct frame right = {.id = 2, .line = 3, .method = &methods[2]};
static const struct frame *const left_stack[] = {&left, &root};
static const struct frame *const right_stack[] = {&right, &root};

static struct options options;
static struct window *window;
static struct sample_log *finished;

static void open_window(const char *text) {
    assert_true(options_parse(text, source_event_type, &options, NULL));
    assert_non_null(window = window_new(&options));
    window_set_clock(window, 0);
    window_begin(window);
}

static void close_window(void) {
    windows_settle();
    finished = window_end(window);
    sample_log_close_rows(finished);
}

static int tear_down(void **state) {
    (void)state;
    window_free(window);
    sample_log_destroy(finished);
    options_free(&options);
    window = NULL;
    finished = NULL;
    return 0;
}

static void record(const struct frame *const *frames, uint32_t depth, struct sample sample) {
    windows_record(&(struct observation){.sample = &sample,
                                         .texts[TEXT_THREAD_NAME] = "a;b\n",
                                         .stack = {frames, depth, .end = WALK_ROOT}});
}

static void record_random_stack(uint32_t seed, struct sample sample) {
    const struct frame *frames[32];
    for (size_t bit = 0; bit < COUNT_OF(frames); bit++)
        frames[bit] = (seed * 2654435761U) >> bit & 1 ? &left : &right;
    record(frames, COUNT_OF(frames), sample);
}

static void assert_collapsed(const char *event, const char *expected) {
    struct profile *profile = fold_event(finished, sample_log_find_event(finished, event));
    struct buffer text = {0};
    struct sink sink = sink_to_buffer(&text);
    assert_true(collapsed_write(profile, &sink));
    assert_string_equal(text.size ? text.data : "", expected);
    buffer_free(&text);
    profile_destroy(profile);
}

/* With NULL, of every row. */
static uint64_t weight_at_leaf(const char *name) {
    const struct profile *stacks = sample_log_stacks(finished);
    struct log_tables tables = sample_log_tables(finished);
    uint64_t weight = 0;
    for (const struct sample_row *row = tables.rows; row < tables.rows + tables.row_count; row++) {
        uint32_t frame = profile_nodes(stacks)[row->stack].frame;
        if (!name || (row->stack && strcmp(profile_frame_name(stacks, frame), name) == 0))
            weight += row->weight;
    }
    return weight;
}

static void threads_that_take_turns_get_equal_counts(void **state) {
    (void)state;
    open_window("");
    for (int i = 0; i < 20000; i++)
        record(i % 2 ? left_stack : right_stack, 2, (struct sample){.weight = INTERVAL / 2});
    close_window();
    assert_in_range(weight_at_leaf("A.left"), 4600, 5400);
    assert_in_range(weight_at_leaf("A.right"), 4600, 5400);
}

static void a_new_generation_of_frame_ids_gets_new_names(void **state) {
    (void)state;
    open_window("");
    record(left_stack, 2, (struct sample){.weight = INTERVAL});
    const struct frame same_id = {.id = left.id, .method = right.method};
    const struct frame *const frames[] = {&same_id, NULL};
    windows_record(&(struct observation){
        .sample = &(struct sample){.weight = INTERVAL},
        .stack = {.frames = frames, .depth = 2, .end = WALK_ROOT, .gap = WALK_NO_UNWIND_INFO},
        .generation = 1});
    assert_int_equal(window_health(window, EVENT_CPU)->incomplete_by_reason[WALK_NO_UNWIND_INFO],
                     1);
    close_window();
    assert_collapsed("cpu", "A.main;A.left 1\n[incomplete:no_unwind_info];A.right 1\n");
}

static void patterns_see_frames_as_they_are_spelled(void **state) {
    (void)state;
    open_window(
        "threads,lines,ann,wall=10ms,include=*:2_[i],include=[a|b_ tid=8],exclude=[parked]");
    record(left_stack, 2, (struct sample){.weight = INTERVAL, .tid = 7});
    record(right_stack, 2, (struct sample){.weight = INTERVAL, .tid = 7});
    record(right_stack, 2, (struct sample){.weight = INTERVAL, .tid = 8});
    record(left_stack, 2,
           (struct sample){.weight = INTERVAL, .event = EVENT_WALL, .state = THREAD_STATE_PARKED});
    close_window();
    assert_collapsed("cpu", "[a|b_ tid=7];A.main:1_[0];A.left:2_[i] 1\n"
                            "[a|b_ tid=8];A.main:1_[0];A.right:3_[0] 1\n");
    assert_collapsed("wall", "");
}

static void random_stacks_stay_within_the_budget_and_all_count(void **state) {
    (void)state;
    const size_t budget = 4 << 20;
    const uint32_t samples = 50000;
    open_window("dir=d");
    window_limit_memory(window, budget);
    for (uint32_t i = 0; i < samples; i++)
        record_random_stack(i, (struct sample){.time = i, .weight = INTERVAL});
    assert_in_range(window_memory(window), budget / 8 * 7, budget);
    uint64_t shortened = window_health(window, EVENT_CPU)->shortened;
    close_window();
    assert_int_equal(weight_at_leaf(NULL), samples);
    assert_in_range(shortened, samples / 2, samples - 100);
    assert_int_equal(weight_at_leaf("[incomplete:memlimit]"), shortened);
}

static void endless_labels_leave_room_for_stacks(void **state) {
    (void)state;
    const size_t budget = 4 << 20;
    const uint32_t samples = 50000;
    open_window("dir=d");
    window_limit_memory(window, budget);
    for (uint32_t i = 0; i < samples; i++) {
        char labels[64];
        int length = snprintf(labels, sizeof labels, "request%c%040u", '\0', i);
        struct sample sample = {.weight = INTERVAL, .text_sizes[TEXT_LABELS] = length + 1};
        windows_record(&(struct observation){.sample = &sample,
                                             .texts[TEXT_LABELS] = labels,
                                             .stack = {.frames = left_stack, .depth = 2}});
    }
    record(right_stack, 2, (struct sample){.weight = INTERVAL});
    assert_in_range(window_health(window, EVENT_CPU)->shortened, samples / 2, samples - 1000);
    assert_in_range(window_memory(window), budget / 2, budget);
    close_window();
    assert_int_equal(weight_at_leaf("A.left"), samples);
    assert_int_equal(weight_at_leaf("A.right"), 1);
}

/* Returns how many samples were cut short. Each of `stacks` comes once, after `threads` threads. */
static uint64_t record_threads_then_stacks(size_t budget, uint32_t threads, uint32_t stacks) {
    open_window("dir=d,threads");
    window_limit_memory(window, budget);
    for (uint32_t i = 0; i < 2 * threads; i++)
        record(i % 2 ? left_stack : right_stack, 2,
               (struct sample){.time = i, .weight = INTERVAL, .tid = (pid_t)(1 + i / 2)});
    for (uint32_t i = 0; i < stacks; i++)
        record_random_stack(i, (struct sample){.weight = INTERVAL, .tid = 1});
    assert_in_range(window_memory(window), 0, budget);
    uint64_t shortened = window_health(window, EVENT_CPU)->shortened;
    close_window();
    assert_int_equal(weight_at_leaf(NULL), 2 * threads + stacks);
    return shortened;
}

/* With these numbers the rows fill the window to every degree, and more than once over. */
static void threads_give_way_to_a_few_stacks(void **state) {
    for (uint32_t threads = 2000; threads <= 20000; threads += 500) {
        assert_int_equal(record_threads_then_stacks(2 << 20, threads, 250), 0);
        tear_down(state);
    }
}

static void threads_do_not_give_way_to_endless_stacks(void **state) {
    (void)state;
    assert_in_range(record_threads_then_stacks(4 << 20, 3000, 5000), 1, 5000);
    struct log_tables tables = sample_log_tables(finished);
    for (size_t i = 0; i < tables.row_count; i++)
        assert_int_not_equal(tables.rows[i].thread, 0);
}

static struct sample wait_at(int64_t time, uint32_t generation, bool is_same_wait) {
    return (struct sample){.time = time,
                           .weight = INTERVAL,
                           .subject = {1, generation},
                           .event = EVENT_WALL,
                           .state = THREAD_STATE_SLEEPING,
                           .is_same_wait = is_same_wait};
}

static void one_wait_is_one_row_and_the_next_is_another(void **state) {
    (void)state;
    open_window("dir=d,event=wall,interval=10ms");
    record(left_stack, 2, wait_at(SECOND, 1, false));
    record(left_stack, 2, wait_at(SECOND + INTERVAL, 2, true));
    assert_true(windows_extend(EVENT_WALL, (struct subject){1, 2}, 2 * INTERVAL));
    record(left_stack, 2, wait_at(2 * SECOND, 3, false));
    close_window();
    struct log_tables tables = sample_log_tables(finished);
    assert_int_equal(tables.row_count, 2);
    assert_int_equal(tables.rows[0].time, SECOND - INTERVAL / 2);
    assert_int_equal(tables.rows[0].duration, 4 * INTERVAL);
    assert_int_equal(tables.rows[0].weight, 4);
    assert_int_equal(tables.rows[1].duration, 0);
}

static void the_end_of_a_wait_can_be_taken_back_or_given_another_state(void **state) {
    (void)state;
    open_window("dir=d,event=wall,interval=10ms");
    const struct subject subject = {1, 1};
    record(left_stack, 2, wait_at(SECOND, 1, false));
    windows_extend(EVENT_WALL, subject, 9 * INTERVAL);
    windows_shorten(EVENT_WALL, subject, 2 * INTERVAL, THREAD_STATE_NONE);
    windows_shorten(EVENT_WALL, subject, 3 * INTERVAL, THREAD_STATE_RUNNABLE);
    close_window();
    struct log_tables tables = sample_log_tables(finished);
    assert_int_equal(tables.row_count, 2);
    const struct sample_row *woken = &tables.rows[0], *asleep = &tables.rows[1];
    assert_int_equal(asleep->weight, 5);
    assert_int_equal(woken->weight, 3);
    assert_int_equal(woken->state, THREAD_STATE_RUNNABLE);
    assert_int_equal(woken->time, asleep->time + 5 * INTERVAL);
    assert_int_equal(woken->duration, 3 * INTERVAL);
}

static void open_waits_keep_their_stack_and_start_in_the_next_window(void **state) {
    (void)state;
    open_window("dir=d,event=lock");
    struct sample sample = {.time = SECOND, .subject = {1, 8}, .event = EVENT_LOCK};
    record(left_stack, 2, sample);
    sample.subject = (struct subject){1, 7};
    record(right_stack, 2, sample);
    sample.subject = (struct subject){2, 0};
    record(right_stack, 2, sample);
    windows_end(EVENT_LOCK, sample.subject);
    assert_true(windows_extend(EVENT_LOCK, (struct subject){1, 8}, 3));
    sample_log_destroy(window_rotate(window));

    assert_true(windows_extend(EVENT_LOCK, (struct subject){1, 8}, 5));
    assert_false(windows_extend(EVENT_LOCK, (struct subject){1, 7}, 5));
    assert_false(windows_extend(EVENT_LOCK, (struct subject){2, 0}, 5));
    close_window();
    assert_collapsed("lock", "A.main;A.left 5\n");
    assert_int_equal(sample_log_tables(finished).rows[0].time, SECOND);
    assert_int_equal(sample_log_tables(finished).rows[0].duration, 8);
}

static void a_snapshot_holds_what_is_there_at_its_end(void **state) {
    (void)state;
    open_window("dir=d,live");
    record(left_stack, 2, (struct sample){.subject = {1, 1}, .event = EVENT_LIVE});
    record(right_stack, 2, (struct sample){.subject = {2, 1}, .event = EVENT_LIVE});
    windows_weigh(EVENT_LIVE, (struct subject){2, 1}, 50);
    windows_weigh(EVENT_LIVE, (struct subject){0}, 9);
    windows_settle();
    windows_weigh(EVENT_LIVE, (struct subject){1, 1}, 100);
    windows_end(EVENT_LIVE, (struct subject){2, 2});
    windows_weigh(EVENT_LIVE, (struct subject){0}, 7);
    close_window();
    assert_collapsed("live", "A.main;A.left 100\n[incomplete:dropped] 7\n");
}

static void dropped_samples_keep_their_weight(void **state) {
    (void)state;
    open_window("");
    windows_record_dropped(EVENT_CPU, 2, 3 * INTERVAL);
    close_window();
    assert_collapsed("cpu", "[incomplete:dropped] 3\n");
    assert_int_equal(sample_log_event_metadata(finished, 0)->dropped, 2);
}

static void record_and_rotate(void *unused) {
    (void)unused;
    struct window *attempt = window_new(&options);
    if (!attempt)
        return;
    window_begin(attempt);
    record(left_stack, 2, (struct sample){.weight = 3 * INTERVAL, .subject = {1, 0}, .tid = 1});
    record(right_stack, 2, (struct sample){.weight = 4 * INTERVAL});
    struct sample_log *earlier = window_rotate(attempt);
    struct sample_log *last = window_end(attempt);
    sample_log_close_rows(finished = earlier ? earlier : last);
    assert_int_equal(weight_at_leaf(NULL), 7);
    finished = NULL;
    sample_log_destroy(earlier);
    sample_log_destroy(last);
    window_free(attempt);
}

static void no_count_is_lost_when_memory_runs_out(void **state) {
    (void)state;
    assert_true(options_parse("dir=d,threads", source_event_type, &options, NULL));
    assert_true(fail_each_allocation(record_and_rotate, NULL) > 10);
}

#define TEST(function) cmocka_unit_test_teardown(function, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(threads_that_take_turns_get_equal_counts),
        TEST(a_new_generation_of_frame_ids_gets_new_names),
        TEST(patterns_see_frames_as_they_are_spelled),
        TEST(random_stacks_stay_within_the_budget_and_all_count),
        TEST(one_wait_is_one_row_and_the_next_is_another),
        TEST(the_end_of_a_wait_can_be_taken_back_or_given_another_state),
        TEST(open_waits_keep_their_stack_and_start_in_the_next_window),
        TEST(a_snapshot_holds_what_is_there_at_its_end),
        TEST(dropped_samples_keep_their_weight),
        TEST(endless_labels_leave_room_for_stacks),
        TEST(threads_give_way_to_a_few_stacks),
        TEST(threads_do_not_give_way_to_endless_stacks),
        TEST(no_count_is_lost_when_memory_runs_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
