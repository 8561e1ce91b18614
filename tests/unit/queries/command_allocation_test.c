/* Whichever allocation fails, a command either prints what it would have, or fails and says so
 * once. */
#include "cli/command.h"
#include "output/log_writer.h"
#include "output/window/name.h"
#include "tests/fuzz/failing_allocator.h"
#include "tests/unit/samples/examples.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

extern const struct command merge_command, top_command, diff_command, samples_command;

enum {
    WINDOWS = 3,
    MOST_OUTPUT = 1 << 16,
};

struct invocation {
    const struct command *command;
    char *words[8];
};

struct outcome {
    int status;
    char text[2][MOST_OUTPUT]; /* standard output and standard error */
};

static struct outcome expected, seen;

static void run(struct invocation invocation, struct outcome *outcome) {
    int saved[2], captured[2], count = 0;
    fflush(stdout);
    for (int i = 0; i < 2; i++) {
        saved[i] = dup(STDOUT_FILENO + i);
        dup2(captured[i] = memfd_create("captured", 0), STDOUT_FILENO + i);
    }
    while (invocation.words[count])
        count++;
    outcome->status = command_run(invocation.command, count, invocation.words);
    fflush(stdout);
    for (int i = 0; i < 2; i++) {
        dup2(saved[i], STDOUT_FILENO + i);
        ssize_t size = pread(captured[i], outcome->text[i], MOST_OUTPUT - 1, 0);
        outcome->text[i][size > 0 ? size : 0] = '\0';
        close(saved[i]);
        close(captured[i]);
    }
}

static void attempt(void *invocation) {
    run(*(const struct invocation *)invocation, &seen);
    if (seen.status == STATUS_SUCCESS) {
        assert_string_equal(seen.text[0], expected.text[0]);
        return;
    }
    assert_true(allocation_has_failed());
    const char *said = strstr(seen.text[1], "memory");
    if (!said || strstr(said + 1, "memory"))
        fail_msg("it said: %s", seen.text[1]);
}

static struct window_name write_window(int minute, enum profile_format format) {
    struct sample_log *log = example_log(true);
    sample_log_close_rows(log);
    struct metadata *metadata = profile_metadata(sample_log_stacks(log));
    metadata->start = EXAMPLE_START + minute * 60 * SECOND;
    metadata->end = metadata->start + 60 * SECOND;
    struct window_id id = {metadata->start, 1, "host", "0123456789abcdef", "cpu"};
    id = window_id_for_event(&id, format == FORMAT_SAMPLES ? "" : "cpu");
    struct window_name name =
        window_name(&id, format == FORMAT_SAMPLES ? WINDOW_SAMPLES : WINDOW_FINISHED);
    struct sink sink = sink_to_descriptor(open(name.text, O_WRONLY | O_CREAT, 0600));
    assert_true(log_write(log, format, "cpu", &sink));
    close(sink.descriptor);
    sample_log_destroy(log);
    return name;
}

static void commands(void **state) {
    (void)state;
    char folder[] = "/tmp/sampler-test-XXXXXX";
    assert_true(mkdtemp(folder) && chdir(folder) == 0);
    struct window_name names[WINDOWS + 1] = {write_window(0, FORMAT_COLLAPSED_GZIP)};
    for (int i = 0; i < WINDOWS; i++)
        names[i + 1] = write_window(i, FORMAT_SAMPLES);
    char *sums = names[0].text;
    struct invocation invocations[] = {
        {&top_command, {"top", sums, "--from", "14:02Z", "-I", "Shop.*"}},
        {&top_command, {"top", ".", "--by", "span", "--bursts", "1ms", "--json"}},
        {&top_command, {"top", ".", "-e", "live", "--threads", "--lines"}},
        {&samples_command, {"samples", ".", "--longer-than", "1ms", "--thread", "*"}},
        {&merge_command, {"merge", ".", "--total", "--label=endpoint", "-o", "out.html"}},
        {&merge_command, {"merge", ".", "--to", "@1935669750", "-o", "out.samples"}},
        {&diff_command, {"diff", sums, names[1].text, "--fail-above=1", "--by", "class"}},
    };
    for (size_t i = 0; i < COUNT_OF(invocations); i++) {
        run(invocations[i], &expected);
        assert_int_equal(expected.status, STATUS_SUCCESS);
        assert_true(fail_each_allocation(attempt, &invocations[i]) > 0);
    }
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_int_equal(unlink(names[i].text), 0);
    assert_true(unlink("out.html") == 0 && unlink("out.samples") == 0 && rmdir(folder) == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(commands)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
