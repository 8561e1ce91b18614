#include "support/glob.h"
#include "tests/unit/unit.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static bool matches(const char *pattern, const char *frame) {
    return glob_match_frame(pattern, frame, strlen(frame));
}

static void fill(char text[8], const char *alphabet, unsigned *seed) {
    int size = rand_r(seed) % 8;
    for (int i = 0; i < size; i++)
        text[i] = alphabet[rand_r(seed) % strlen(alphabet)];
    text[size] = '\0';
}

static void agrees_with_fnmatch(void **state) {
    (void)state;
    unsigned seed = 1;
    for (int i = 0; i < 50000; i++) {
        char pattern[8];
        char text[8];
        fill(pattern, "ab*?", &seed);
        fill(text, "ab*", &seed);
        assert_int_equal(glob_match(pattern, text, strlen(text)), fnmatch(pattern, text, 0) == 0);
    }
}

static void takes_brackets_and_characters_literally(void **state) {
    (void)state;
    assert_true(matches("[GC*", "[GC Thread#0 tid=7]"));
    assert_true(matches("int[]", "int[]"));
    assert_true(matches("gr??e", "gr\u00f6\u00dfe"));
    assert_false(matches("run", "Thread.run"));
}

static void ignores_what_naming_options_change(void **state) {
    (void)state;
    assert_true(matches("java.lang.Thread.run", "java/lang/Thread.run()V:840_[j]"));
    assert_true(matches("java/lang/*", "java.lang.Thread.run"));
    assert_true(matches("*.run:840", "Thread.run:840_[j]"));
    assert_true(matches("*_[j]", "Thread.run:840_[j]"));
    assert_false(matches("*.run:84", "Thread.run:840"));
    assert_false(matches("Foo::operator", "Foo::operator()"));
    assert_false(glob_match("a.b", "a/b", 3));
}

static void many_stars_end(void **state) {
    (void)state;
    char text[4096];
    memset(text, 'a', sizeof text);
    assert_false(glob_match("*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*b", text, sizeof text));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_fnmatch),
        cmocka_unit_test(takes_brackets_and_characters_literally),
        cmocka_unit_test(ignores_what_naming_options_change),
        cmocka_unit_test(many_stars_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
