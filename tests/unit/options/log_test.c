#include "agent/base/log.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[] = "/tmp/sampler-log-XXXXXX";

static int enter_folder(void **state) {
    (void)state;
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_folder(void **state) {
    (void)state;
    unlink("log");
    unlink("link");
    unlink("pipe");
    return rmdir(folder);
}

static void writes_one_line_for_each_message_at_the_level(void **state) {
    (void)state;
    assert_true(log_set_file("log", NULL));
    errno = EDOM;
    log_info("hidden");
    log_warn("two\nlines \033[2J\xff");
    log_set_level(LOG_LEVEL_NONE);
    log_error("hidden");
    log_set_level(LOG_LEVEL_INFO);
    log_info("%d", 7);
    assert_int_equal(errno, EDOM);

    char text[256] = "";
    int file = open("log", O_RDONLY);
    assert_true(read(file, text, sizeof text - 1) > 0);
    close(file);
    assert_string_equal(text, "[sampler] warning: two?lines ?[2J\ufffd\n[sampler] info: 7\n");
}

static void refuses_a_missing_folder_and_a_link(void **state) {
    (void)state;
    struct error error;
    assert_false(log_set_file("missing/log", &error));
    assert_non_null(strstr(error.text, "No such file"));
    assert_int_equal(symlink("target", "link"), 0);
    assert_false(log_set_file("link", &error));
    assert_non_null(strstr(error.text, "symbolic link"));
    assert_int_equal(access("target", F_OK), -1);
}

static void a_stalled_log_drops_lines_and_says_so(void **state) {
    (void)state;
    assert_int_equal(mkfifo("pipe", 0600), 0);
    int pipe = open("pipe", O_RDWR);
    assert_true(log_set_file("pipe", NULL));
    for (int i = 0; i < 3000; i++)
        log_error("%900d", i);

    static char text[4 << 20];
    size_t size = 0;
    while (!strstr(text, "the log was stalled and lost")) {
        assert_int_equal(poll(&(struct pollfd){.fd = pipe, .events = POLLIN}, 1, 30000), 1);
        size += read(pipe, text + size, sizeof text - 1 - size);
    }
    close(pipe);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writes_one_line_for_each_message_at_the_level),
        cmocka_unit_test(refuses_a_missing_folder_and_a_link),
        cmocka_unit_test(a_stalled_log_drops_lines_and_says_so),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
