#include "cli/profiles/query/time_range.h"
#include "output/utc.h"
#include "support/clock.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

#define NOW "2031-07-04T13:00:00Z"

static int64_t at(const char *text) {
    int64_t time = 0;
    assert_true(utc_parse(text, &time));
    return time;
}

static bool resolve(const char *from, const char *to, struct time_range data,
                    struct time_range *range) {
    struct time_request request = {.now = at(NOW)};
    if ((from && !moment_parse(from, request.now, &request.from)) ||
        (to && !moment_parse(to, request.now, &request.to)))
        fail_msg("cannot parse %s or %s", from ? from : "-", to ? to : "-");
    return time_request_resolve(&request, data, range, NULL);
}

static void times_are_read_as_people_type_them(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"14:02", "2031-07-04T12:02:00Z"},
        {"9:05:30.25", "2031-07-04T07:05:30.250Z"},
        {"2:02 PM", "2031-07-04T12:02:00Z"},
        {"12am", "2031-07-03T22:00:00Z"},
        {"12:02Z", "2031-07-04T12:02:00Z"},
        {"12:02 UTC", "2031-07-04T12:02:00Z"},
        {"23:00", "2031-07-03T21:00:00Z"},
        {"yesterday 14:02", "2031-07-03T12:02:00Z"},
        {"today", "2031-07-03T22:00:00Z"},
        {"2031-01-04", "2031-01-03T23:00:00Z"},
        {"2031-01-04 14:02", "2031-01-04T13:02:00Z"},
        {"2031/01/04 14:02:03,5", "2031-01-04T13:02:03.500Z"},
        {"2031-01-04t14:02:03-05:30", "2031-01-04T19:32:03Z"},
        {"2031-01-04 14:02:03 +0100", "2031-01-04T13:02:03Z"},
        {"20310104T140203Z", "2031-01-04T14:02:03Z"},
        {"10m ago", "2031-07-04T12:50:00Z"},
        {"2 hours ago", "2031-07-04T11:00:00Z"},
        {"now-1h", "2031-07-04T12:00:00Z"},
        {"@1900000000", "2030-03-17T17:46:40Z"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct time_range range;
        assert_true(resolve(cases[i][0], NULL, (struct time_range){0}, &range));
        assert_string_equal(utc_format(range.start).text, cases[i][1]);
    }
}

static void what_is_wrong_or_ambiguous_is_refused(void **state) {
    (void)state;
    static const char *const cases[] = {
        "",     "14",    "25:00",      "14:60",      "14:2",      "14:",  "13pm",
        "1402", "14.02", "01/02/2031", "2031-02-30", "14:02 PST", "soon", "10m",
    };
    struct moment moment;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (moment_parse(cases[i], at(NOW), &moment))
            fail_msg("took '%s'", cases[i]);
    struct time_range range;
    assert_false(resolve("14:05", "14:02", (struct time_range){0}, &range));
    assert_false(resolve("2031-01-02", "2031-01-01", (struct time_range){0}, &range));
}

static void a_bare_time_falls_on_the_day_of_the_data(void **state) {
    (void)state;
    struct time_range data = {at("2031-02-01T20:00:00Z"), at("2031-02-02T03:00:00Z")};
    static const char *const cases[][4] = {
        {"23:50", "00:10", "2031-02-01T22:50:00Z", "2031-02-01T23:10:00Z"},
        {"20:00", "22:00", "2031-02-01T19:00:00Z", "2031-02-01T21:00:00Z"},
        {"05:00", "06:00", "2031-02-02T04:00:00Z", "2031-02-02T05:00:00Z"},
        {"02:02", "02:02", "2031-02-02T01:02:00Z", "2031-02-02T01:03:00Z"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct time_range range;
        assert_true(resolve(cases[i][0], cases[i][1], data, &range));
        assert_string_equal(utc_format(range.start).text, cases[i][2]);
        assert_string_equal(utc_format(range.end).text, cases[i][3]);
    }
}

static void a_sliver_does_not_select_a_window(void **state) {
    (void)state;
    struct time_range minute = {60 * SECOND, 120 * SECOND};
    assert_false(time_range_selects(minute, (struct time_range){1, 60 * SECOND + MILLISECOND}));
    assert_true(time_range_selects(minute, (struct time_range){1, 62 * SECOND}));
    assert_true(time_range_selects((struct time_range){70 * SECOND, 70 * SECOND + 9}, minute));
}

int main(void) {
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_read_as_people_type_them),
        cmocka_unit_test(what_is_wrong_or_ambiguous_is_refused),
        cmocka_unit_test(a_bare_time_falls_on_the_day_of_the_data),
        cmocka_unit_test(a_sliver_does_not_select_a_window),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
