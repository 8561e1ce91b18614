#include "support/clock.h"
#include "support/units.h"
#include "tests/unit/unit.h"

#include <string.h>

static void reads_times(void **state) {
    (void)state;
    static const struct {
        const char *text;
        int64_t time;
    } cases[] = {
        {"7", 7000},
        {"10ms", 10 * MILLISECOND},
        {"250\u00b5s", 250 * MICROSECOND},
        {"1.5S", 1500 * MILLISECOND},
        {".5s", 500 * MILLISECOND},
        {"0.1234567894999999999999999999s", 123456789},
        {"1h30m", 5400 * SECOND},
        {" 2 min 5 s ", 125 * SECOND},
        {"1w", SECOND * 7 * 86400},
        {"9223372036854775807ns", INT64_MAX},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t time = -1;
        assert_true(parse_time(cases[i].text, MICROSECOND, &time, NULL));
        assert_int_equal(time, cases[i].time);
    }
}

static void refuses_what_is_no_time(void **state) {
    (void)state;
    static const char *const cases[] = {"",
                                        "ms",
                                        "-1s",
                                        "1x",
                                        "1s1h",
                                        "1s1s",
                                        "1m30",
                                        "1.s",
                                        "1e3",
                                        "1,5s",
                                        "0x10",
                                        "1 2",
                                        "9223372036854775808ns",
                                        "99999999999999999999999999999999999999999999w"};
    int64_t time = 0;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_false(parse_time(cases[i], 1, &time, NULL));
    struct error error;
    assert_false(parse_time("7", 0, &time, &error));
    assert_non_null(strstr(error.text, "unit"));
    assert_true(parse_time("0", 0, &time, NULL));
}

static void reads_sizes_and_counts(void **state) {
    (void)state;
    uint64_t value = 0;
    assert_true(parse_size("512", &value, NULL) && value == 512);
    assert_true(parse_size("64k", &value, NULL) && value == 64 << 10);
    assert_true(parse_size("10MB", &value, NULL) && value == 10 << 20);
    assert_true(parse_size("1.5 GiB", &value, NULL) && value == UINT64_C(3) << 29);
    static const char *const bad[] = {"", "k", "-1", "1q", "1k1", "9000000t"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(parse_size(bad[i], &value, NULL));
    assert_true(parse_count("18446744073709551615", 0, UINT64_MAX, &value, NULL));
    assert_false(parse_count("18446744073709551616", 0, UINT64_MAX, &value, NULL));
    assert_false(parse_count("0", 1, 9, &value, NULL));
    assert_false(parse_count("+1", 1, 9, &value, NULL));
    assert_false(parse_count("", 0, 9, &value, NULL));
}

static void writes_for_reading(void **state) {
    (void)state;
    assert_string_equal(format_time(0).text, "0 s");
    assert_string_equal(format_time(10 * MILLISECOND).text, "10 ms");
    assert_string_equal(format_time(1254 * MILLISECOND).text, "1.25 s");
    assert_string_equal(format_time(-1500).text, "-1.5 us");
    assert_string_equal(format_time(125 * SECOND).text, "2 min 5 s");
    assert_string_equal(format_time(INT64_MIN).text, "-106751 d 23 h");
    assert_string_equal(format_size(512).text, "512 B");
    assert_string_equal(format_size(3 << 19).text, "1.5 MiB");
    assert_string_equal(format_size(UINT64_MAX).text, "16 EiB");
    assert_string_equal(format_count(999).text, "999");
    assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_times),
        cmocka_unit_test(refuses_what_is_no_time),
        cmocka_unit_test(reads_sizes_and_counts),
        cmocka_unit_test(writes_for_reading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
