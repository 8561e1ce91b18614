/* What JFR and OTLP do when memory runs out. Their real readers are in tests/integration. */
#include "output/log_writer.h"
#include "tests/fuzz/failing_allocator.h"
#include "tests/unit/samples/examples.h"

struct conversion {
    struct sample_log *log;
    enum profile_format format;
    struct buffer expected;
};

static bool write_twice(const struct conversion *conversion, struct buffer *bytes) {
    struct sink sink = sink_to_buffer(bytes);
    struct log_writer *writer = log_writer_create(conversion->format, "", &sink);
    log_writer_add(writer, conversion->log);
    log_writer_add(writer, conversion->log);
    return log_writer_finish(writer);
}

static void write_and_compare(void *context) {
    const struct conversion *conversion = context;
    struct buffer bytes = {0};
    bool is_whole = write_twice(conversion, &bytes);
    assert_true(is_whole || allocation_has_failed());
    stop_failing_allocations();
    if (is_whole) {
        assert_int_equal(bytes.size, conversion->expected.size);
        assert_memory_equal(bytes.data, conversion->expected.data, bytes.size);
    }
    buffer_free(&bytes);
}

static void a_failed_allocation_gives_an_error_or_the_whole_file(void **state) {
    (void)state;
    for (enum profile_format format = FORMAT_JFR; format <= FORMAT_OTLP; format++) {
        struct conversion conversion = {example_log(true), format, {0}};
        sample_log_close_rows(conversion.log);
        assert_true(write_twice(&conversion, &conversion.expected));
        assert_true(fail_each_allocation(write_and_compare, &conversion) > 50);
        sample_log_destroy(conversion.log);
        buffer_free(&conversion.expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_allocation_gives_an_error_or_the_whole_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
