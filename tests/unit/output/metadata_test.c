#include "output/utc.h"
#include "support/clock.h"
#include "tests/unit/output/profiles.h"

static struct metadata parsed(const char *text) {
    struct metadata metadata;
    assert_true(metadata_parse(&metadata, text, strlen(text), NULL));
    return metadata;
}

static void assert_formats_as(const struct metadata *metadata, const char *expected) {
    struct buffer text = {0};
    metadata_format(metadata, &text);
    assert_string_equal(text.data, expected);
    buffer_free(&text);
}

static void unknown_keys_and_odd_text_survive(void **state) {
    (void)state;
    const char *text = "version=1\nevent=cpu\nunit=intervals\nstart=2024-02-29T23:59:59.250Z\n"
                       "service=a\\nb\\\\c=d\ntag.k\\x3dey=\\x09v\nfuture=42\n";
    struct metadata metadata = parsed(text);
    assert_string_equal(metadata.service, "a\nb\\c=d");
    assert_int_equal(metadata.start, 1709251199250 * MILLISECOND);
    size_t cursor = 0;
    const char *key, *value;
    assert_true(metadata_next_tag(&metadata, &cursor, &key, &value));
    assert_string_equal(key, "k=ey");
    assert_string_equal(value, "\tv");
    assert_false(metadata_next_tag(&metadata, &cursor, &key, &value));
    assert_formats_as(&metadata, text);
}

static void bad_text_is_refused_by_name(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"version=2\n", "format version 2"},
        {"interval=-1\n", "'interval'"},
        {"start=2023-02-29T00:00:00Z\n", "'start'"},
        {"nonsense\n", "without '='"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct metadata metadata;
        struct error error;
        assert_false(metadata_parse(&metadata, cases[i][0], strlen(cases[i][0]), &error));
        assert_non_null(strstr(error.text, cases[i][1]));
    }
}

static void the_largest_metadata_fits_a_gzip_header(void **state) {
    (void)state;
    struct metadata metadata = {0};
    char controls[sizeof metadata.others - 16] = "";
    memset(controls, 1, sizeof controls - 1);
    static const char *const keys[] = {"event", "host",    "instance", "service",
                                       "jvm",   "backend", "bias",     "other"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_true(metadata_set(&metadata, keys[i], controls));
    assert_false(metadata_set_tag(&metadata, "one", "too many"));
    struct buffer text = {0};
    metadata_format(&metadata, &text);
    assert_in_range(text.size, sizeof controls, UINT16_MAX - 2000);
    buffer_free(&text);
}

static void a_merge_keeps_what_is_true_of_the_whole(void **state) {
    (void)state;
    struct metadata first = parsed("event=cpu\nhost=a\nstart=2030-01-01T10:00:00Z\n"
                                   "end=2030-01-01T10:01:00Z\nsamples=5\ndropped=1\n"
                                   "profiler_memory=9\ntag.pod=x\ntag.env=prod\n");
    struct metadata second = parsed("event=cpu\nhost=b\nstart=2030-01-01T09:00:00Z\n"
                                    "end=2030-01-01T09:00:30Z\nsamples=6\nbias=safepoints\n"
                                    "profiler_memory=4\ntag.env=prod\ntag.pod=y\n");
    struct metadata sum = {0};
    metadata_merge(&sum, &first);
    metadata_merge(&sum, &second);
    assert_formats_as(&sum, "version=1\nevent=cpu\nstart=2030-01-01T09:00:00Z\n"
                            "end=2030-01-01T10:01:00Z\nduration=90000000000\nbias=safepoints\n"
                            "samples=11\ndropped=1\nincomplete=0\nmerged=2\nprofiler_memory=9\n"
                            "tag.env=prod\n");
    metadata_merge(&sum, &(struct metadata){0});
    metadata_merge(&sum, &first);
    assert_int_equal(metadata_duration(&sum), 0);
}

static void a_merge_keeps_the_notices_of_any_part(void **state) {
    (void)state;
    struct metadata parts[] = {parsed("notice.a=first\nother=1\n"), parsed(""),
                               parsed("notice.b=late\nnotice.a=second\nother=1\n")};
    struct metadata sum = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        metadata_merge(&sum, &parts[i]);
    assert_formats_as(&sum, "version=1\nmerged=3\nnotice.a=first\nnotice.b=late\n");
}

static void times_agree_with_the_c_library(void **state) {
    (void)state;
    for (time_t seconds = 1; seconds < INT64_C(9000000000); seconds += 7654321) {
        char expected[32];
        struct tm fields;
        strftime(expected, sizeof expected, "%FT%TZ", gmtime_r(&seconds, &fields));
        assert_string_equal(utc_format(seconds * SECOND).text, expected);
        int64_t time;
        assert_true(utc_parse(expected, &time));
        assert_int_equal(time, seconds * SECOND);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unknown_keys_and_odd_text_survive),
        cmocka_unit_test(bad_text_is_refused_by_name),
        cmocka_unit_test(the_largest_metadata_fits_a_gzip_header),
        cmocka_unit_test(a_merge_keeps_what_is_true_of_the_whole),
        cmocka_unit_test(a_merge_keeps_the_notices_of_any_part),
        cmocka_unit_test(times_agree_with_the_c_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
