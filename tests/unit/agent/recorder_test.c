#include "agent/profile/recorder.h"
#include "tests/fuzz/failing_allocator.h"

#include <string.h>

#include "tests/unit/unit.h"

enum {
    UNIT = 10,
    LARGE_BUDGET = 8 << 20,
    SMALL_BUDGET = 128 << 10
};

static const struct java_method methods[] = {
    {"A", "main", "()V", "", false},
    {"A", "left", "()V", "", false},
    {"A", "right", "()V", "", false},
};
static const struct frame root = {.id = 0, .method = &methods[0]};
static const struct frame left = {.id = 1, .method = &methods[1]};
static const struct frame right = {.id = 2, .method = &methods[2]};
static const struct frame *const left_stack[] = {&left, &root};
static const struct frame *const right_stack[] = {&right, &root};
static const struct options plain = {.depth = 100};

static void record(struct recorder *recorder, const struct frame *const *frames, uint32_t depth,
                   struct sample sample) {
    struct observation observation = {
        .sample = &sample, .stack = {.frames = frames, .depth = depth, .end = WALK_ROOT}};
    recorder_record(recorder, NULL, &observation);
}

static uint64_t count_at_leaf(const struct profile *profile, const char *name) {
    const struct profile_node *nodes = profile_nodes(profile);
    uint64_t count = 0;
    for (uint32_t id = PROFILE_FIRST_NODE; id < profile_node_count(profile); id++) {
        if (strcmp(profile_frame_name(profile, nodes[id].frame), name) == 0)
            count += nodes[id].count;
    }
    return count;
}

static void threads_that_take_turns_get_equal_counts(void **state) {
    (void)state;
    struct recorder *recorder = recorder_new(&plain, UNIT, LARGE_BUDGET);
    for (int i = 0; i < 20000; i++)
        record(recorder, i % 2 ? left_stack : right_stack, 2, (struct sample){.weight = UNIT / 2});
    assert_in_range(count_at_leaf(recorder_profile(recorder), "A.left"), 4600, 5400);
    assert_in_range(count_at_leaf(recorder_profile(recorder), "A.right"), 4600, 5400);
    recorder_free(recorder);
}

static void a_new_generation_of_frame_ids_gets_new_names(void **state) {
    (void)state;
    struct recorder *recorder = recorder_new(&plain, 1, LARGE_BUDGET);
    record(recorder, left_stack, 2, (struct sample){.weight = 1});
    const struct frame same_id = {.id = left.id, .method = right.method};
    const struct frame *const frames[] = {&same_id, NULL};
    struct observation observation = {
        .sample = &(struct sample){.weight = 1},
        .stack = {.frames = frames, .depth = 2, .end = WALK_ROOT, .gap = WALK_NO_UNWIND_INFO},
        .generation = 1};
    recorder_record(recorder, NULL, &observation);
    assert_int_equal(count_at_leaf(recorder_profile(recorder), "A.right"), 1);
    assert_int_equal(recorder_health(recorder)->incomplete_by_reason[WALK_NO_UNWIND_INFO], 1);
    recorder_free(recorder);
}

static void random_stacks_stay_within_the_budget_and_all_count(void **state) {
    (void)state;
    struct recorder *recorder = recorder_new(&plain, 1, SMALL_BUDGET);
    const uint32_t samples = 50000;
    for (uint32_t i = 0; i < samples; i++) {
        const struct frame *frames[32];
        for (size_t bit = 0; bit < COUNT_OF(frames); bit++)
            frames[bit] = (i * 2654435761U) >> bit & 1 ? &left : &right;
        record(recorder, frames, COUNT_OF(frames), (struct sample){.weight = 1});
    }
    const struct profile *profile = recorder_profile(recorder);
    assert_int_equal(profile_total(profile), samples);
    assert_true(profile_memory(profile) <= SMALL_BUDGET);
    assert_true(recorder_health(recorder)->shortened > samples / 2);
    assert_int_equal(count_at_leaf(profile, "[incomplete:memlimit]"),
                     recorder_health(recorder)->shortened);
    recorder_free(recorder);
}

static bool is_subject_one(uint32_t subject, uint32_t generation) {
    (void)generation;
    return subject == 1;
}

static void current_subjects_keep_their_stacks_in_the_next_window(void **state) {
    (void)state;
    struct recorder *recorder = recorder_new(&plain, 1, LARGE_BUDGET);
    record(recorder, left_stack, 2, (struct sample){.subject = 1, .subject_generation = 8});
    record(recorder, right_stack, 2, (struct sample){.subject = 1, .subject_generation = 7});
    record(recorder, right_stack, 2, (struct sample){.subject = 2});
    profile_destroy(recorder_rotate(recorder, is_subject_one));

    assert_true(recorder_recount(recorder, 1, 8, 5));
    assert_false(recorder_recount(recorder, 1, 7, 5));
    assert_false(recorder_recount(recorder, 2, 0, 5));
    assert_int_equal(count_at_leaf(recorder_profile(recorder), "A.left"), 5);
    assert_int_equal(profile_total(recorder_profile(recorder)), 5);
    recorder_free(recorder);
}

static void record_and_rotate(void *unused) {
    (void)unused;
    const struct options options = {.depth = 100, .threads = true};
    struct recorder *recorder = recorder_new(&options, 1, LARGE_BUDGET);
    if (!recorder)
        return;
    record(recorder, left_stack, 2, (struct sample){.weight = 3, .subject = 1});
    record(recorder, right_stack, 2, (struct sample){.weight = 4});
    assert_int_equal(profile_total(recorder_profile(recorder)), 7);
    struct profile *finished = recorder_rotate(recorder, is_subject_one);
    if (finished)
        profile_destroy(finished);
    recorder_free(recorder);
}

static void no_count_is_lost_when_memory_runs_out(void **state) {
    (void)state;
    assert_true(fail_each_allocation(record_and_rotate, NULL) > 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_that_take_turns_get_equal_counts),
        cmocka_unit_test(a_new_generation_of_frame_ids_gets_new_names),
        cmocka_unit_test(random_stacks_stay_within_the_budget_and_all_count),
        cmocka_unit_test(current_subjects_keep_their_stacks_in_the_next_window),
        cmocka_unit_test(no_count_is_lost_when_memory_runs_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
