/* Whichever allocation fails, the result is either right or an error. */
#include "cli/command.h"
#include "tests/fuzz/failing_allocator.h"
#include "tests/unit/output/profiles.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

extern const struct command merge_command, top_command, diff_command;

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

struct invocation {
    const struct command *command;
    char *words[6];
};

static void attempt_command(void *context) {
    struct invocation copy = *(const struct invocation *)context;
    int streams[] = {dup(STDOUT_FILENO), dup(STDERR_FILENO), open("/dev/null", O_WRONLY)};
    fflush(stdout);
    dup2(streams[2], STDOUT_FILENO);
    dup2(streams[2], STDERR_FILENO);
    int status = command_run(copy.command, COUNT_OF(copy.words), copy.words);
    fflush(stdout);
    dup2(streams[0], STDOUT_FILENO);
    dup2(streams[1], STDERR_FILENO);
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        close(streams[i]);
    assert_in_range(status, STATUS_SUCCESS,
                    allocation_has_failed() ? STATUS_FAILURE : STATUS_SUCCESS);
}

static void commands(void **state) {
    (void)state;
    char folder[] = "/tmp/sampler-test-XXXXXX";
    assert_true(mkdtemp(folder) && chdir(folder) == 0);
    struct profile *profile = example();
    assert_true(profile_write_file(profile, "a.collapsed.gz", NULL));
    profile_destroy(profile);
    struct invocation invocations[] = {
        {&top_command, {"top", ".", "--from", "10:00Z", "-I", "A.*"}},
        {&merge_command, {"merge", ".", "--total", "--label=env", "-o", "out.html"}},
        {&diff_command, {"diff", ".", "a.collapsed.gz", "--fail-above=1", "-n", "1"}},
    };
    for (size_t i = 0; i < COUNT_OF(invocations); i++)
        assert_true(fail_each_allocation(attempt_command, &invocations[i]) > 0);
    assert_true(unlink("a.collapsed.gz") == 0 && unlink("out.html") == 0 && rmdir(folder) == 0);
}

int main(void) {
    for (int i = 100; i < 200; i++)
        buffer_printf(&stacks, "[main tid=1];[k=v];A.run;p\xc3\xa9/B%d.call %d\n", i, i);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writers_and_readers),
        cmocka_unit_test(a_sum_loses_no_count),
        cmocka_unit_test(commands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
