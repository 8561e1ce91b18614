#include "output/frame_name.h"
#include "tests/unit/output/profiles.h"

#include <stdio.h>

static void equal_things_get_equal_ids(void **state) {
    (void)state;
    struct profile *profile = profile_create();
    uint32_t run = profile_intern_name(profile, "A.run");
    uint32_t at_line = profile_intern(profile, "A.run", 5, KIND_JAVA, "A.java", 7);
    assert_int_equal(run, PROFILE_FIRST_FRAME);
    assert_int_equal(run, profile_intern(profile, "A.run", 5, KIND_JAVA, NULL, 0));
    assert_int_not_equal(run, at_line);
    assert_int_equal(profile_frames(profile)[run].name, profile_frames(profile)[at_line].name);

    assert_int_equal(profile_find_child(profile, PROFILE_ROOT, run), PROFILE_NONE);
    uint32_t node = profile_child(profile, PROFILE_ROOT, run);
    assert_int_equal(node, PROFILE_FIRST_NODE);
    assert_int_equal(profile_find_child(profile, PROFILE_ROOT, run), node);
    profile_destroy(profile);
}

static void every_node_is_found_again_after_growth(void **state) {
    (void)state;
    struct profile *profile = profile_create();
    uint64_t seed = 1;
    for (int i = 0; i < 50000; i++) {
        char name[16];
        snprintf(name, sizeof name, "f%u", random_below(&seed, 300));
        uint32_t count = profile_node_count(profile);
        profile_child(profile, i % 3 ? count - 1 : random_below(&seed, count),
                      profile_intern_name(profile, name));
    }
    assert_in_range(profile_node_count(profile), 49000, 50002);
    for (uint32_t id = PROFILE_FIRST_NODE; id < profile_node_count(profile); id++) {
        struct profile_node node = profile_nodes(profile)[id];
        assert_int_equal(profile_child(profile, node.parent, node.frame), id);
    }
    assert_in_range(profile_memory(profile), 49000 * sizeof(struct profile_node), 50000 * 40);
    profile_destroy(profile);
}

static void names_become_valid_text(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"a;b\n\x1b[2J", "a_b__[2J"},
        {"\xed\xa0\xbd\xed\xb8\x80", "\xf0\x9f\x98\x80"},
        {"nul\xc0\x80", "nul_"},
        {"caf\xe9", "caf\xef\xbf\xbd"},
        {"", "[unknown]"},
    };
    struct profile *profile = profile_create();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint32_t frame = profile_intern_name(profile, cases[i][0]);
        assert_string_equal(profile_frame_name(profile, frame), cases[i][1]);
        assert_int_equal(frame, profile_intern_name(profile, cases[i][1]));
    }
    profile_destroy(profile);
}

static void counts_survive_the_memory_limit(void **state) {
    (void)state;
    struct profile *profile = profile_create();
    size_t limit = profile_memory(profile) + 20000;
    profile_limit_memory(profile, limit);
    for (int i = 0; i < 10000; i++) {
        char name[16];
        snprintf(name, sizeof name, "f%d", i);
        uint32_t caller =
            profile_child(profile, PROFILE_ROOT, profile_intern_name(profile, "main"));
        profile_add(profile, profile_child(profile, caller, profile_intern_name(profile, name)), 3);
    }
    assert_true(profile_memory(profile) <= limit);
    assert_in_range(profile_nodes(profile)[PROFILE_OVERFLOW].count, 20000, 29900);
    struct buffer text = written(profile, FORMAT_COLLAPSED);
    struct profile *copy = profile_of(text.data);
    assert_int_equal(profile_total(copy), 30000);
    assert_non_null(strstr(text.data, "[incomplete:out_of_memory] "));
    buffer_free(&text);
    profile_destroy(copy);
    profile_destroy(profile);
}

static void profiles_add_up(void **state) {
    (void)state;
    struct profile *sum = profile_of("a;b 1\nc 2\n");
    struct profile *other = profile_of("c 5\na;d 7\n[incomplete:out_of_memory] 1\n");
    assert_true(profile_add_profile(sum, other));
    profile_destroy(other);
    assert_collapses_to(sum, "[incomplete:out_of_memory] 1\na;b 1\na;d 7\nc 7\n");
}

static void names_tell_their_kind(void **state) {
    (void)state;
    static const struct {
        const char *name;
        enum profile_kind kind;
    } cases[] = {
        {"java/lang/Thread.run", KIND_JAVA},
        {"java.util.List.sort", KIND_JAVA},
        {"A.run:12_[i]", KIND_INLINED},
        {"schedule_[k]", KIND_KERNEL},
        {"JavaThread::run", KIND_CPP},
        {"inflate.part.0", KIND_NATIVE},
        {"libz.so.1+0x1a40", KIND_NATIVE},
        {"[libc.so.6]", KIND_NATIVE},
        {"[a=b tid=12]", KIND_THREAD},
        {"[tid=12]", KIND_THREAD},
        {"[worker virtual]", KIND_THREAD},
        {"[endpoint=/cart]", KIND_LABEL},
        {"[truncated]", KIND_MARKER},
        {"[sleeping]", KIND_STATE},
        {"int[]", KIND_CLASS},
        {"itable stub", KIND_STUB},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (frame_name_parse(cases[i].name, strlen(cases[i].name)).kind != cases[i].kind)
            fail_msg("%s", cases[i].name);
    struct frame_name parsed = frame_name_parse("A.run:12_[i]", 12);
    assert_int_equal(parsed.method_size, 5);
    assert_int_equal(parsed.line, 12);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_things_get_equal_ids),
        cmocka_unit_test(every_node_is_found_again_after_growth),
        cmocka_unit_test(names_become_valid_text),
        cmocka_unit_test(counts_survive_the_memory_limit),
        cmocka_unit_test(profiles_add_up),
        cmocka_unit_test(names_tell_their_kind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
