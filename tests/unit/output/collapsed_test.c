#include "output/collapsed.h"
#include "tests/unit/output/profiles.h"

#include <errno.h>
#include <stdlib.h>

struct line_check {
    struct buffer previous;
    uint64_t total;
};

static bool check_line(void *context, const char *line, size_t size, size_t shared) {
    struct line_check *check = context;
    struct buffer current = {0};
    buffer_append(&current, line, size - 1);
    const char *count = strrchr(current.data, ' ') + 1;
    if (check->previous.data) {
        assert_true(strcmp(check->previous.data, current.data) < 0);
        assert_memory_equal(check->previous.data, line, shared);
        size_t stack_size = (size_t)(count - current.data);
        assert_false(strncmp(check->previous.data, line, stack_size) == 0 &&
                     strrchr(check->previous.data, ' ') + 1 == check->previous.data + stack_size);
    }
    check->total += strtoull(count, NULL, 10);
    buffer_free(&check->previous);
    check->previous = current;
    return true;
}

/* The names are prefixes of each other, and go on with bytes on both sides of ' ' and ';'. */
static void lines_are_sorted_and_distinct(void **state) {
    (void)state;
    static const char *const names[] = {"a",   "a b", "a 1", "a_1", "a 5x",     "a!",
                                        "a:1", "a<",  "aa",  "a ",  "a\xc3\xa9"};
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round << 32;
        struct profile *profile = profile_create();
        for (int stack = 0; stack < 100; stack++) {
            uint32_t node = PROFILE_ROOT;
            for (uint32_t depth = random_below(&seed, 3) + 1; depth > 0; depth--) {
                const char *name = names[random_below(&seed, COUNT_OF(names))];
                node = profile_child(profile, node,
                                     profile_intern(profile, name, strlen(name), KIND_JAVA, NULL,
                                                    random_below(&seed, 3)));
            }
            profile_add(profile, node, random_below(&seed, 12));
        }
        struct line_check check = {0};
        assert_true(collapsed_visit(profile, check_line, &check));
        assert_int_equal(check.total, profile_total(profile));
        buffer_free(&check.previous);
        profile_destroy(profile);
    }
}

static void no_leaf_looks_like_a_second_count(void **state) {
    (void)state;
    assert_collapses_to(profile_of("Thread 1;run 1\nThread 1 2\nThread_1 3\nv 1.5 4\n"),
                        "Thread 1;run 1\nThread_1 5\nv_1.5 4\n");
}

static void a_very_deep_stack_is_written(void **state) {
    (void)state;
    struct buffer text = {0};
    for (int i = 0; i < 500000; i++)
        buffer_append_text(&text, "deep;");
    buffer_append_text(&text, "leaf 18446744073709551615\n");
    struct profile *profile = profile_of(text.data);
    struct buffer packed = written(profile, FORMAT_COLLAPSED_GZIP);
    assert_collapses_to(profile_of_bytes(packed.data, packed.size), text.data);
    profile_destroy(profile);
    buffer_free(&packed);
    buffer_free(&text);
}

static int refuse(struct sink *sink, const void *bytes, size_t size) {
    (void)sink, (void)bytes, (void)size;
    return ENOSPC;
}

static void every_format_passes_on_a_full_disk(void **state) {
    (void)state;
    struct profile *profile = profile_of("a 1");
    for (enum profile_format format = FORMAT_COLLAPSED; format <= FORMAT_PPROF; format++) {
        struct sink sink = {.write = refuse};
        assert_false(profile_write(profile, format, &sink));
        assert_int_equal(sink.failure, ENOSPC);
    }
    profile_destroy(profile);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_are_sorted_and_distinct),
        cmocka_unit_test(no_leaf_looks_like_a_second_count),
        cmocka_unit_test(a_very_deep_stack_is_written),
        cmocka_unit_test(every_format_passes_on_a_full_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
