#include "cli/jvm/sandbox.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static void assert_gives(sandbox_work *work, const void *input, const char *expected) {
    struct buffer output = {0};
    struct error error = {""};
    sandbox_run(work, input, &output, &error);
    assert_string_equal(error.text, "");
    assert_string_equal(output.data, expected);
    buffer_free(&output);
}

struct bait {
    char path[32];
    int file;
};

static void try_everything(const void *input, struct buffer *done) {
    const struct bait *bait = input;
    buffer_append_text(done, "compute");
    buffer_append_text(done, open(bait->path, O_RDONLY) >= 0 ? " open" : "");
    buffer_append_text(done, write(bait->file, "x", 1) >= 0 ? " write" : "");
    buffer_append_text(done, socket(AF_UNIX, SOCK_STREAM, 0) >= 0 ? " socket" : "");
    buffer_append_text(done, geteuid() == 0 || setuid(0) == 0 ? " root" : "");
}

static void work_can_only_compute(void **state) {
    (void)state;
    struct bait bait = {.path = "/tmp/sampler-bait-XXXXXX"};
    bait.file = mkstemp(bait.path);
    assert_int_equal(fchmod(bait.file, 0666), 0);
    assert_gives(try_everything, &bait, "compute");
    unlink(bait.path);
    close(bait.file);
}

static void give_much(const void *input, struct buffer *output) {
    buffer_append_text(output, input);
}

static void more_than_a_pipe_holds_comes_back(void **state) {
    (void)state;
    static char text[1 << 20];
    memset(text, 'x', sizeof text - 1);
    assert_gives(give_much, text, text);
}

static void run_out_of_memory(const void *input, struct buffer *output) {
    (void)input;
    output->failed = true;
}

static void a_failure_is_told(void **state) {
    (void)state;
    struct buffer output = {0};
    struct error error;
    assert_false(sandbox_run(run_out_of_memory, NULL, &output, &error));
    assert_non_null(strstr(error.text, "memory"));
    buffer_free(&output);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_can_only_compute),
        cmocka_unit_test(more_than_a_pipe_holds_comes_back),
        cmocka_unit_test(a_failure_is_told),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
