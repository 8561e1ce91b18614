#include "output/pprof.h"
#include "tests/unit/output/profiles.h"

/* Returns how many slices it took. */
static int copy_in_slices(const struct profile *source, struct pprof_slice slice,
                          struct profile *copy) {
    int slices = 0;
    for (; slice.next_node < profile_node_count(source); slices++) {
        struct buffer bytes = {0};
        struct sink sink = sink_to_buffer(&bytes);
        assert_true(pprof_write(source, &slice, &sink));
        assert_true(profile_read_bytes(copy, bytes.data, bytes.size, "slice", NULL));
        buffer_free(&bytes);
    }
    return slices;
}

static void assert_slices_give(const char *text, struct pprof_slice slice, int slices,
                               const char *expected) {
    struct profile *source = profile_of(text);
    struct profile *copy = profile_create();
    assert_int_equal(copy_in_slices(source, slice, copy), slices);
    profile_destroy(source);
    assert_collapses_to(copy, expected);
}

static void threads_and_labels_come_back(void **state) {
    (void)state;
    const char *text = "[a=1];[a=2];twice 1\n[main tid=7];[a=1];[b=x=y];run 2\n[only=label] 3\n"
                       "[pool 1 virtual];run 4\n[tid=9];gc 5\n[virtual];run 6\n";
    assert_slices_give(text, (struct pprof_slice){0}, 1,
                       "[a=2];[a=1];twice 1\n[main tid=7];[a=1];[b=x=y];run 2\n[only=label] 3\n"
                       "[pool 1 virtual];run 4\n[tid=9];gc 5\n[virtual];run 6\n");
}

static void slices_keep_the_total(void **state) {
    (void)state;
    const char *text = "a 1\na;b 2\na;b;c 4\na;b;c;d 8\nlonger 16\n";
    assert_slices_give(text, (struct pprof_slice){.max_stacks = 2}, 3, text);
    assert_slices_give(text, (struct pprof_slice){.max_size = 1}, 5, text);
    assert_slices_give(text, (struct pprof_slice){.max_depth = 3}, 1,
                       "[truncated];c;d 8\na 1\na;b 2\na;b;c 4\nlonger 16\n");
    assert_slices_give("abc\xc3\xa9 1\n",
                       (struct pprof_slice){.max_text_size = 4, .omits_metadata = true}, 1,
                       "abc 1\n");
}

static void java_frames_get_a_path_and_a_line(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"java/util/Map$Entry.getKey:12_[j]", NULL, "java/util/Map.java"},
        {"java.util.List.of(Ljava.lang.Object|)V:12", NULL, "java/util/List.java"},
        {"app/MainKt.main:12", "Main.kt", "app/Main.kt"},
        {"app/Main$$Lambda.run:12", NULL, ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct profile *source = profile_create();
        struct profile *copy = profile_create();
        uint32_t id =
            profile_intern(source, cases[i][0], strlen(cases[i][0]), KIND_UNKNOWN, cases[i][1], 0);
        profile_add(source, profile_child(source, PROFILE_ROOT, id), 1);
        copy_in_slices(source, (struct pprof_slice){0}, copy);
        struct profile_frame frame = profile_frames(copy)[PROFILE_FIRST_FRAME];
        assert_int_equal(profile_text_size(copy, frame.name), strcspn(cases[i][0], ":"));
        assert_string_equal(profile_text(copy, frame.file), cases[i][2]);
        assert_int_equal(frame.line, 12);
        profile_destroy(source);
        profile_destroy(copy);
    }
}

static void without_our_comments_the_types_tell_the_event(void **state) {
    (void)state;
    struct profile *source = profile_of("a 3");
    struct profile *copy = profile_create();
    *profile_metadata(source) = (struct metadata){
        .event = "wall", .unit = UNIT_INTERVALS, .interval = 50, .start = 1000, .end = 1600};
    copy_in_slices(source, (struct pprof_slice){.omits_metadata = true}, copy);
    const struct metadata *metadata = profile_metadata(copy);
    assert_string_equal(metadata->event, "wall");
    assert_int_equal(metadata->unit, UNIT_NANOSECONDS);
    assert_int_equal(metadata->end, 1600);
    assert_collapses_to(copy, "a 150\n");
    profile_destroy(source);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_and_labels_come_back),
        cmocka_unit_test(without_our_comments_the_types_tell_the_event),
        cmocka_unit_test(slices_keep_the_total),
        cmocka_unit_test(java_frames_get_a_path_and_a_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
