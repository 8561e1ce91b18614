#include "output/reader.h"
#include "tests/fuzz/failing_allocator.h"
#include "tests/unit/samples/examples.h"

#include <stdlib.h>
#include <string.h>

static void test_each_spelling(void **state) {
    (void)state;
    struct sample_log *log = example_log(true);
    sample_log_close_rows(log);
    assert_fold(log, EXAMPLE_CPU, (struct spelling){0},
                "Shop.main;read;vfs_read 1\n[endpoint=/cart];Shop.main;Shop.price 3\n");
    assert_fold(log, EXAMPLE_CPU, (struct spelling){.threads = true, .no_native = true},
                "[main tid=7];[endpoint=/cart];Shop.main;Shop.price 3\n"
                "[wörker-1 virtual];Shop.main 1\n");
    assert_fold(log, EXAMPLE_WALL, (struct spelling){.lines = true, .annotate = true},
                "Shop.main:3_[0];Shop.price:12_[j];[pinned];[blocked] 20\n"
                "Shop.main:4_[0];read;vfs_read_[k];[in_system_call] 180\n");
    sample_log_destroy(log);
}

static void test_stacks_without_java_frames(void **state) {
    (void)state;
    struct sample_log *log = empty_log(true, (struct spelling){0});
    const char *const paths[] = {"start_thread;GC::work", "[truncated];inflate",
                                 "A.b;[incomplete:no_unwind_info];inflate",
                                 "A.c;[incomplete:memlimit]"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        sample_log_add(log, &(struct sample_row){.weight = 1, .stack = stack_of(log, paths[i])});
    sample_log_add(log, &(struct sample_row){.weight = 2,
                                             .stack = stack_of(log, paths[0]),
                                             .event = EXAMPLE_WALL,
                                             .state = THREAD_STATE_RUNNABLE});
    struct spelling java_only = {.no_native = true};
    assert_fold(log, EXAMPLE_CPU, java_only,
                "A.b 1\nA.c;[incomplete:memlimit] 1\n[no_java_frames] 1\n[truncated] 1\n");
    assert_fold(log, EXAMPLE_WALL, java_only, "[running];[waiting_for_cpu] 2\n");
    sample_log_destroy(log);
}

static uint64_t tenfold_if_labelled(void *context, const struct sample_row *row) {
    (void)context;
    return row->labels ? 10 * row->weight : 0;
}

static void test_weights_and_metadata(void **state) {
    (void)state;
    struct sample_log *log = example_log(true);
    struct profile *profile = profile_create();
    assert_true(fold_into(profile, log, &(struct fold){.weigh = tenfold_if_labelled}));
    assert_stacks(profile, "[endpoint=/cart];Shop.main;Shop.price 30\n");
    struct buffer text = {0};
    metadata_format(profile_metadata(profile), &text);
    assert_string_equal(text.data, "version=1\nevent=cpu\nunit=intervals\ninterval=10000000\n"
                                   "start=2031-05-04T14:02:00Z\nend=2031-05-04T14:03:00Z\n"
                                   "samples=3\ndropped=0\nincomplete=0\ntag.region=eu\n");
    buffer_free(&text);
    profile_destroy(profile);
    sample_log_destroy(log);
}

static struct profile *parse(const char *text) {
    struct profile *profile = profile_create();
    assert_true(profile_read_bytes(profile, text, strlen(text), "text", NULL));
    return profile;
}

static void test_lifting_fills_the_columns(void **state) {
    (void)state;
    struct profile *profile = parse("[a b tid=12];[k=v];A.b:3_[j];read;[pinned];[parked] 5\n");
    struct sample_log *log = lift_profile(profile);
    struct log_tables tables = sample_log_tables(log);
    assert_true(tables.spelling.threads && tables.spelling.lines && tables.spelling.annotate);
    assert_int_equal(tables.threads[tables.rows->thread].id, 12);
    assert_int_equal(tables.rows->state, THREAD_STATE_PARKED);
    assert_int_equal(tables.rows->flags, ROW_PINNED);
    assert_string_equal(
        profile_frame_name(sample_log_stacks(log),
                           profile_nodes(sample_log_stacks(log))[tables.rows->labels].frame),
        "[k=v]");
    assert_fold(log, 0, (struct spelling){.no_native = true}, "[k=v];A.b;[pinned];[parked] 5\n");
    sample_log_destroy(log);
    profile_destroy(profile);
}

/* Every stack of up to three of these frames. */
static void test_lifting_and_folding_gives_the_same_text(void **state) {
    (void)state;
    static const char *const frames[] = {"[t tid=1]",   "[tid=2]",     "[ tid=3]",
                                         "[t tid=04]",  "[t tid=]",    "[virtual]",
                                         "[v virtual]", "[k=v]",       "A.b",
                                         "A.b:7",       "A.b:07",      "A.b:0_[j]",
                                         "A.b:7_[i]",   "f_[k]",       "f:7_[k]",
                                         "_[j]",        "[running]",   "[pinned]",
                                         "[parked]",    "[truncated]", "[waiting_for_cpu]"};
    const size_t count = COUNT_OF(frames);
    struct buffer text = {0};
    buffer_append_text(&text, "[incomplete:out_of_memory] 1\n[k=v];[incomplete:out_of_memory] 2\n");
    for (size_t i = 0; i < count * count * count; i++)
        buffer_printf(&text, "%1$s 1\n%1$s;%2$s 2\n%1$s;%2$s;%3$s 3\n", frames[i % count],
                      frames[i / count % count], frames[i / count / count]);
    struct profile *profile = parse(text.data);
    struct sample_log *log = lift_profile(profile);
    char *expected = collapsed_text(profile);
    assert_fold(log, 0, sample_log_tables(log).spelling, expected);
    free(expected);
    sample_log_destroy(log);
    profile_destroy(profile);
    buffer_free(&text);
}

static void lift_and_fold(void *profile) {
    struct sample_log *log = lift_profile(profile);
    struct profile *folded = log ? fold_event(log, 0) : NULL;
    assert_true(folded || allocation_has_failed());
    stop_failing_allocations();
    if (folded)
        assert_stacks(folded, "[t tid=1];[k=v];A.b:3;[parked] 5\n");
    profile_destroy(folded);
    sample_log_destroy(log);
}

static void test_without_memory(void **state) {
    (void)state;
    struct profile *profile = parse("[t tid=1];[k=v];A.b:3;[parked] 5\n");
    assert_true(fail_each_allocation(lift_and_fold, profile) > 10);
    profile_destroy(profile);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_spelling),
        cmocka_unit_test(test_stacks_without_java_frames),
        cmocka_unit_test(test_weights_and_metadata),
        cmocka_unit_test(test_lifting_fills_the_columns),
        cmocka_unit_test(test_lifting_and_folding_gives_the_same_text),
        cmocka_unit_test(test_without_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
