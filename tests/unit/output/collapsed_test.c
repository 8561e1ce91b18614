#include "output/collapsed.h"
#include "tests/unit/output/profiles.h"

#include <errno.h>
#include <stdlib.h>

/* Returns the sum of the counts. */
static uint64_t check_lines(char *text) {
    uint64_t total = 0;
    const char *previous = NULL;
    for (const char *line; *(line = strsep(&text, "\n")); previous = line) {
        const char *count = strrchr(line, ' ') + 1;
        size_t stack_size = (size_t)(count - line);
        if (previous) {
            assert_true(strcmp(previous, line) < 0);
            assert_false(strncmp(previous, line, stack_size) == 0 &&
                         strrchr(previous, ' ') + 1 == previous + stack_size);
        }
        total += strtoull(count, NULL, 10);
    }
    return total;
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
        struct buffer text = written(profile, FORMAT_COLLAPSED);
        assert_int_equal(check_lines(text.data), profile_total(profile));
        buffer_free(&text);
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
