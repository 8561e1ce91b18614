#include "tests/unit/store/rig.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void assert_file(const char *path, const char *expected) {
    struct buffer text = read_bytes(path);
    assert_string_equal(text.data, expected);
    buffer_free(&text);
}

/* Window i starts at seconds[i] and has i + 1 samples. */
static void write_windows(struct store_config config, const int *seconds, size_t count) {
    struct store *store = open_store(config);
    for (size_t i = 0; i < count; i++)
        store_finish(store,
                     (config.event_count > 1 ? timed_log_at : log_at)(time_at(seconds[i]), i + 1));
    close_store(store);
}

static void write_profile(const char *file) {
    write_windows((struct store_config){.file = file}, (int[]){0}, 1);
}

static void the_file_appears_only_at_the_end(void **state) {
    (void)state;
    struct store *store = open_store((struct store_config){.file = "app.collapsed.gz"});
    assert_int_equal(count_files("*"), 0);
    assert_true(mkdir("elsewhere", 0755) == 0 && chdir("elsewhere") == 0);
    store_finish(store, log_at(time_at(0), 5));
    close_store(store);
    assert_int_equal(chdir(".."), 0);
    assert_int_equal(count_files("*"), 2);
    struct profile *profile = sum_of_files("app.collapsed.gz");
    assert_stacks(profile, "main;work 5\n");
    assert_int_equal(profile_metadata(profile)->pid, getpid());
    assert_int_equal(strlen(profile_metadata(profile)->instance), 16);
    profile_destroy(profile);
}

static void patterns_are_filled_in(void **state) {
    (void)state;
    setenv("POD", "cart%t", 1);
    write_windows((struct store_config){.file = "%{POD}/%e/%t-%p-%n-100%%.txt", .loop = SECOND},
                  (int[]){0, 61}, 2);
    char path[128];
    snprintf(path, sizeof path, "cart%%t/cpu/20260102T140301Z-%d-1-100%%.txt", getpid());
    assert_file(path, "main;work 2\n");

    write_windows((struct store_config){.file = "%n{2}.txt", .loop = SECOND}, (int[]){0, 1, 2}, 3);
    assert_file("0.txt", "main;work 3\n");
    assert_file("1.txt", "main;work 2\n");
}

static void several_events_get_a_file_each(void **state) {
    (void)state;
    write_windows((struct store_config){.file = "a.1.txt.gz", .event_count = 2}, (int[]){0}, 1);
    write_windows((struct store_config){.file = "b-%e.txt", .event_count = 2}, (int[]){0}, 1);
    assert_true(exists("a.1.txt.gz") && exists("a.1.alloc.txt.gz"));
    assert_true(exists("b-cpu.txt") && exists("b-alloc.txt"));
    assert_int_equal(count_files("*"), 4);
}

static void a_samples_file_holds_every_event(void **state) {
    (void)state;
    write_windows((struct store_config){.file = "a.samples", .event_count = 2}, (int[]){0}, 1);
    assert_int_equal(count_files("*"), 1);
    assert_int_equal(rename("a.samples", "20260102T140200Z-web1-1-9f3c.samples"), 0);
    assert_int_equal(total_of_folder("."), 2);
}

static void a_time_that_comes_again_overwrites_nothing(void **state) {
    (void)state;
    static const int seconds[] = {0, 1, 0, 1, 1};
    write_windows((struct store_config){.dir = "a/b", .loop = SECOND, .event_count = 2}, seconds,
                  5);
    assert_int_equal(count_files("a/b/*"), 15);
    assert_int_equal(total_of_folder("a/b"), 30);
    write_windows((struct store_config){.file = "%t.txt", .loop = SECOND}, seconds, 5);
    assert_int_equal(total_of_files("*.txt"), 15);
    assert_file("20260102T140201Z-3.txt", "main;work 5\n");
}

static void assert_refused(struct store_config config, const char *cause) {
    struct error error;
    assert_null(try_open(config, &error));
    if (!strstr(error.text, cause))
        fail_msg("\"%s\" does not say \"%s\"", error.text, cause);
}

static void write_windows_within_a_second(struct store_config config) {
    const int64_t starts[] = {100 * MILLISECOND, 250 * MILLISECOND, 250 * MILLISECOND + 1, SECOND};
    struct store *store = open_store(config);
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        store_finish(store, log_at(time_at(0) + starts[i], i + 1));
    close_store(store);
}

static void windows_within_a_second_keep_their_instance(void **state) {
    (void)state;
    write_windows_within_a_second((struct store_config){.dir = "w", .loop = SECOND});
    assert_int_equal(total_of_files("w/*T140200Z-*"), 1);
    assert_int_equal(total_of_files("w/*T140200.250Z-*"), 2);
    assert_int_equal(total_of_files("w/*T140200.251Z-*"), 3);
    assert_int_equal(total_of_files("w/*T140201Z-*"), 4);
    struct profile *sum = sum_of_files("w/*");
    assert_int_equal(strlen(profile_metadata(sum)->instance), 16); /* kept only if all agree */
    profile_destroy(sum);

    write_windows_within_a_second((struct store_config){.file = "%t.txt", .loop = SECOND});
    assert_file("20260102T140200Z-3.txt", "main;work 3\n");
}

static void a_bad_path_is_named_at_the_start(void **state) {
    (void)state;
    mkdir("folder", 0755);
    write_bytes("file", "", 0);
    static const char *const cases[][2] = {
        {"missing/a.txt", "missing/a.txt: No such file or directory; create its folder"},
        {"file/a.txt", "file/a.txt: Not a directory"},
        {"folder", "folder: Is a directory"},
        {"folder/", "names a folder"},
        {"/proc/a.txt", "cannot write /proc/a.txt"},
        {"/dev/fd/999", "Bad file descriptor"},
        {"a%q.txt", "%q is not a pattern"},
        {"a%", "% is not a pattern"},
        {"%n{0}.txt", "positive number"},
        {"%n{3.txt", "positive number"},
        {"%{POD.txt", "variable's name"},
        {"%{SAMPLER_UNSET}.txt", "SAMPLER_UNSET is not set"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused((struct store_config){.file = cases[i][0]}, cases[i][1]);
    char long_name[300] = {0};
    assert_refused((struct store_config){.file = memset(long_name, 'x', 299)}, "too long");
    assert_refused((struct store_config){.file = "/dev/stdout", .event_count = 2}, "one stream");
    assert_refused((struct store_config){.dir = "file", .loop = SECOND}, "Not a directory");
    assert_refused((struct store_config){.dir = "%e", .loop = SECOND}, "are for file=");
    assert_int_equal(count_files("*"), 2);
}

static void a_symbolic_link_is_replaced_and_not_followed(void **state) {
    (void)state;
    write_bytes("other", "precious", 8);
    assert_int_equal(symlink("other", "a.txt"), 0);
    write_profile("a.txt");
    assert_file("a.txt", "main;work 1\n");

    struct store *store = open_store((struct store_config){.dir = "w", .loop = SECOND});
    struct sample_log *log = log_at(time_at(0), 1);
    store_checkpoint(store, log);
    WAIT_UNTIL(total_of_folder("w") == 1);
    struct window_id id = id_at(time_at(0));
    const struct metadata *metadata = profile_metadata(sample_log_stacks(log));
    id.pid = getpid();
    window_id_set_host(&id, metadata->host);
    memcpy(id.instance, metadata->instance, sizeof id.instance);
    struct window_id shared = window_id_for_event(&id, "");
    assert_int_equal(chdir("w"), 0);
    assert_int_equal(unlink(window_name(&shared, WINDOW_JOURNAL).text), 0);
    assert_int_equal(symlink("../other", window_name(&shared, WINDOW_JOURNAL).text), 0);
    assert_int_equal(symlink("../other", window_name(&id, WINDOW_PARTIAL).text), 0);
    assert_int_equal(symlink("../other", window_name(&id, WINDOW_FINISHED).text), 0);
    add_rows(log, "main;work", 1);
    store_finish(store, log);
    close_store(store);
    assert_int_equal(count_files("*"), 1);
    assert_int_equal(total_of_folder("."), 2);
    assert_file("../other", "precious");
}

static void a_replaced_file_keeps_its_mode(void **state) {
    (void)state;
    close(creat("a.txt", 0600));
    write_profile("a.txt");
    struct stat status;
    assert_true(stat("a.txt", &status) == 0 && (status.st_mode & 0777) == 0600);
    assert_file("a.txt", "main;work 1\n");
}

static void write_as_another_user(void) {
    if (geteuid() == 0 && setuid(65534) != 0)
        _exit(1);
    write_profile("a.txt");
}

static void a_writable_file_in_a_closed_folder_is_written_in_place(void **state) {
    (void)state;
    write_bytes("a.txt", "an older and longer profile", 27);
    assert_true(chmod("a.txt", 0666) == 0 && chmod(".", 0555) == 0);
    assert_int_equal(in_child(write_as_another_user), 0);
    chmod(".", 0755);
    assert_file("a.txt", "main;work 1\n");
}

static void a_fifo_gets_every_window(void **state) {
    (void)state;
    assert_int_equal(mkfifo("pipe", 0644), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    write_windows((struct store_config){.file = "pipe", .loop = SECOND}, (int[]){0, 1}, 2);
    char text[64] = "";
    assert_true(read(reader, text, sizeof text - 1) > 0);
    assert_string_equal(text, "main;work 1\nmain;work 2\n");
    assert_int_equal(count_files("*"), 1);
    close(reader);
}

static void a_descriptor_is_written_in_turn_and_only_while_it_is_the_same(void **state) {
    (void)state;
    int output = creat("output", 0644), other = creat("other", 0644);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", output);
    dprintf(output, "before\n");
    write_profile(path);
    dprintf(output, "after\n");
    assert_file("output", "before\nmain;work 1\nafter\n");

    struct store *store = open_store((struct store_config){.file = path});
    dup2(other, output);
    store_finish(store, log_at(time_at(0), 1));
    assert_false(store_close(store, NULL));
    assert_file("other", "");
    close(output);
    close(other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(the_file_appears_only_at_the_end),
        IN_SCRATCH_FOLDER(patterns_are_filled_in),
        IN_SCRATCH_FOLDER(several_events_get_a_file_each),
        IN_SCRATCH_FOLDER(a_samples_file_holds_every_event),
        IN_SCRATCH_FOLDER(a_time_that_comes_again_overwrites_nothing),
        IN_SCRATCH_FOLDER(windows_within_a_second_keep_their_instance),
        IN_SCRATCH_FOLDER(a_bad_path_is_named_at_the_start),
        IN_SCRATCH_FOLDER(a_symbolic_link_is_replaced_and_not_followed),
        IN_SCRATCH_FOLDER(a_replaced_file_keeps_its_mode),
        IN_SCRATCH_FOLDER(a_writable_file_in_a_closed_folder_is_written_in_place),
        IN_SCRATCH_FOLDER(a_fifo_gets_every_window),
        IN_SCRATCH_FOLDER(a_descriptor_is_written_in_turn_and_only_while_it_is_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
