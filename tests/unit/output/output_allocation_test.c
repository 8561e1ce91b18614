/* Whichever allocation fails, the result is either right or an error. */
#include "tests/fuzz/failing_allocator.h"
#include "tests/unit/output/profiles.h"

#include <errno.h>
#include <stdlib.h>

static struct buffer stacks;

static struct profile *example(void) {
    struct profile *profile = profile_of(stacks.data);
    const char *metadata = "event=cpu\nunit=intervals\ninterval=1000\ntag.env=prod\ninstance=1\n"
                           "start=2030-01-01T10:00:00Z\nend=2030-01-01T10:01:00Z\n";
    assert_true(metadata_parse(profile_metadata(profile), metadata, strlen(metadata), NULL));
    return profile;
}

struct conversion {
    struct profile *profile;
    enum profile_format format;
    struct buffer expected;
};

static void attempt_write(void *context) {
    const struct conversion *conversion = context;
    struct buffer bytes = {0};
    struct sink sink = sink_to_buffer(&bytes);
    if (profile_write(conversion->profile, conversion->format, &sink)) {
        assert_int_equal(bytes.size, conversion->expected.size);
        assert_memory_equal(bytes.data, conversion->expected.data, bytes.size);
    } else {
        assert_true(allocation_has_failed() && sink.failure == ENOMEM);
    }
    buffer_free(&bytes);
}

static void attempt_read(void *context) {
    const struct buffer *bytes = &((const struct conversion *)context)->expected;
    struct profile *profile = profile_create();
    struct error error = {"out of memory"};
    if (profile && profile_read_bytes(profile, bytes->data, bytes->size, "input", &error)) {
        stop_failing_allocations();
        assert_collapses_to(profile, stacks.data);
    } else {
        assert_true(allocation_has_failed());
        assert_non_null(strstr(error.text, "out of memory"));
        profile_destroy(profile);
    }
}

static void writers_and_readers(void **state) {
    (void)state;
    struct conversion conversion = {.profile = example()};
    for (conversion.format = FORMAT_COLLAPSED; conversion.format <= FORMAT_PPROF;
         conversion.format++) {
        conversion.expected = written(conversion.profile, conversion.format);
        assert_true(fail_each_allocation(attempt_write, &conversion) > 0);
        if (conversion.format != FORMAT_HTML)
            assert_true(fail_each_allocation(attempt_read, &conversion) > 0);
        buffer_free(&conversion.expected);
    }
    profile_destroy(conversion.profile);
}

static void attempt_sum(void *source) {
    struct profile *sum = profile_create();
    if (!sum)
        return;
    bool is_whole = profile_add_profile(sum, source);
    assert_int_equal(profile_total(sum), profile_total(source));
    assert_int_equal(is_whole, profile_nodes(sum)[PROFILE_OVERFLOW].count == 0);
    profile_destroy(sum);
}

static void a_sum_loses_no_count(void **state) {
    (void)state;
    struct profile *source = example();
    assert_true(fail_each_allocation(attempt_sum, source) > 0);
    profile_destroy(source);
}

int main(void) {
    for (int i = 100; i < 200; i++)
        buffer_printf(&stacks, "[main tid=1];[k=v];A.run;p\xc3\xa9/B%d.call %d\n", i, i);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writers_and_readers),
        cmocka_unit_test(a_sum_loses_no_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
