#include "output/html/encoding.h"
#include "output/html/html.h"
#include "output/profile.h"
#include "tests/fuzz/failing_allocator.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>

static const int64_t minute = 60000000000;

static uint32_t add_root_frame(struct profile *profile, const char *name, uint64_t count) {
    uint32_t node = profile_child(profile, PROFILE_ROOT, profile_intern_name(profile, name));
    profile_add(profile, node, count);
    return node;
}

/* Sums the values of a key in the page's data. */
static uint64_t sum_field(const char *page, const char *key, size_t *occurrences) {
    uint64_t sum = 0;
    *occurrences = 0;
    for (const char *at = strstr(page, key); at; at = strstr(at + 1, key)) {
        sum += strtoull(at + strlen(key), NULL, 10);
        ++*occurrences;
    }
    return sum;
}

static void numbers_survive_packing(void **state) {
    (void)state;
    struct buffer packed = {0};
    for (uint64_t number = UINT64_MAX; number; number = number / 8 * 7)
        html_pack_number(&packed, number);
    const char *cursor = packed.data;
    for (uint64_t number = UINT64_MAX; number; number = number / 8 * 7)
        assert_int_equal(html_unpack_number(&cursor), number);
    assert_string_equal(cursor, "");
    buffer_free(&packed);
}

static void strings_are_valid_utf8_that_cannot_end_their_element(void **state) {
    (void)state;
    struct buffer out = {0};
    html_append_string(&out, "</script>\"\\\né\xff");
    assert_string_equal(out.data, "\"\\u003c/script>\\u0022\\u005c\\u000aé\uFFFD\"");
    buffer_free(&out);
}

static void frames_without_counts_are_left_out(void **state) {
    (void)state;
    struct profile *profile = profile_create();
    add_root_frame(profile, "Shop.sold", 1);
    add_root_frame(profile, "Shop.unsold", 0);
    struct buffer out = {0};
    assert_true(html_write(&(struct html_page){.profile = profile}, &out, NULL));
    assert_non_null(strstr(out.data, "\"Shop.sold\""));
    assert_null(strstr(out.data, "Shop.unsold"));
    buffer_free(&out);
    profile_destroy(profile);
}

static void long_timeline_is_bounded_and_loses_nothing(void **state) {
    (void)state;
    enum {
        WINDOWS = 30 * 1440
    };
    struct profile *profile = profile_create();
    uint32_t node = add_root_frame(profile, "Shop.main", 3 * WINDOWS);
    struct html_timeline *timeline = html_timeline_create();
    for (int64_t i = 0; i < WINDOWS; i++) {
        int64_t shuffled = i * 7919 % WINDOWS;
        html_timeline_begin_window(timeline, shuffled * minute, (shuffled + 1) * minute);
        html_timeline_add(timeline, node, 1);
        html_timeline_add(timeline, node, 2);
    }
    struct buffer out = {0};
    struct html_page page = {.profile = profile, .timeline = timeline};
    assert_true(html_write(&page, &out, NULL));
    size_t steps;
    assert_int_equal(sum_field(out.data, "\"windows\":", &steps), WINDOWS);
    assert_int_equal(sum_field(out.data, "\",\"total\":", &steps), 3 * WINDOWS);
    assert_in_range(steps, 1500, 4096);
    buffer_free(&out);
    html_timeline_destroy(timeline);
    profile_destroy(profile);
}

static void scaling_reaches_only_the_counts_so_far(void **state) {
    (void)state;
    struct profile *profile = profile_create();
    uint32_t node = add_root_frame(profile, "Shop.main", 3004);
    struct html_timeline *timeline = html_timeline_create();
    html_timeline_begin_window(timeline, 0, minute);
    html_timeline_add(timeline, node, 1);
    html_timeline_begin_window(timeline, minute, 2 * minute);
    html_timeline_add(timeline, node, 2);
    html_timeline_scale(timeline, 1000);
    html_timeline_add(timeline, node, 4);
    struct buffer out = {0};
    struct html_page page = {.profile = profile, .timeline = timeline};
    assert_true(html_write(&page, &out, NULL));
    assert_non_null(strstr(out.data, "\"total\":1000}"));
    assert_non_null(strstr(out.data, "\"total\":2004}"));
    buffer_free(&out);
    html_timeline_destroy(timeline);
    profile_destroy(profile);
}

static void write_with_timeline(void *profile) {
    struct html_timeline *timeline = html_timeline_create();
    if (!timeline)
        return;
    for (int64_t i = 0; i < 3; i++) {
        html_timeline_begin_window(timeline, i * minute, (i + 1) * minute);
        html_timeline_add(timeline, PROFILE_FIRST_NODE, 1);
    }
    html_timeline_scale(timeline, 10);
    struct buffer out = {0};
    struct html_page page = {.profile = profile, .timeline = timeline};
    bool is_written = html_write(&page, &out, NULL);
    assert_int_equal(is_written, !allocation_has_failed());
    buffer_free(&out);
    html_timeline_destroy(timeline);
}

static void every_failed_allocation_is_reported(void **state) {
    (void)state;
    struct profile *profile = profile_create();
    add_root_frame(profile, "Shop.main", 3);
    assert_true(fail_each_allocation(write_with_timeline, profile) > 5);
    profile_destroy(profile);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_survive_packing),
        cmocka_unit_test(strings_are_valid_utf8_that_cannot_end_their_element),
        cmocka_unit_test(frames_without_counts_are_left_out),
        cmocka_unit_test(long_timeline_is_bounded_and_loses_nothing),
        cmocka_unit_test(scaling_reaches_only_the_counts_so_far),
        cmocka_unit_test(every_failed_allocation_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
