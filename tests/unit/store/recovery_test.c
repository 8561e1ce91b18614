#include "agent/store/journal_file.h"
#include "output/window/journal.h"
#include "tests/unit/store/rig.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#define WINDOWS "w/*.collapsed.gz"

static const struct store_config folder = {.dir = "w", .loop = SECOND, .event_count = 2};
static const struct store_config files = {
    .file = "w/app-%t.collapsed.gz", .loop = SECOND, .event_count = 2};
static const struct store_config one_file = {
    .file = "w/%t-web1-1-9f3c.samples", .loop = SECOND, .event_count = 2};
static const struct store_config *config;
static int crash_at;

static void start_and_stop(void) {
    changes_until_crash = crash_at;
    close_store(open_store(*config));
}

static void run_next_agent(const struct store_config *next) {
    close_store(open_store(*next));
}

static struct window_id shared_id_at(int second) {
    struct window_id id = id_at(time_at(second));
    return window_id_for_event(&id, "");
}

/* Destroys the log. */
static struct buffer journal_of(struct sample_log *log) {
    struct log_encoder encoder = {0};
    struct buffer bytes = {0};
    journal_append_checkpoint(&encoder, log, true, &bytes);
    encoder_reset(&encoder);
    sample_log_destroy(log);
    return bytes;
}

/* Frees the bytes, and returns the path. */
static struct buffer plant(struct window_id id, struct buffer bytes) {
    struct buffer path = {0};
    buffer_printf(&path, "w/%s", window_name(&id, WINDOW_JOURNAL).text);
    mkdir("w", 0755);
    write_bytes(path.data, bytes.data, bytes.size);
    buffer_free(&bytes);
    return path;
}

static struct buffer plant_journal(int second, uint64_t count) {
    return plant(shared_id_at(second), journal_of(log_at(time_at(second), count)));
}

static void plant_journals(int count) {
    for (int second = 0; second < count; second++) {
        struct buffer path = plant_journal(second, 10);
        buffer_free(&path);
    }
}

static void assert_only_windows(size_t count, uint64_t total) {
    assert_int_equal(count_files("w/*"), count);
    assert_int_equal(count_files(WINDOWS), count);
    assert_int_equal(total_of_files(WINDOWS), total);
}

static struct store *open_with_journal(struct sample_log *log) {
    struct store *store = open_store(*config);
    store_checkpoint(store, log);
    WAIT_UNTIL(total_of_folder("w") > 0);
    return store;
}

static void finish_a_window(void) {
    struct sample_log *log = timed_log_at(time_at(0), 10);
    struct store *store = open_with_journal(log);
    changes_until_crash = crash_at;
    store_finish(store, log);
    close_store(store);
}

static void assert_readers_see(uint64_t total) {
    assert_int_equal(total_of_folder("w"), total);
    assert_int_equal(total_of_sums("w"), total);
}

static void a_crash_at_any_step_of_finishing_leaves_the_window_once(void **state) {
    (void)state;
    const struct store_config *configs[] = {&folder, &files, &one_file};
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        config = configs[i];
        int status = SIGKILL;
        for (crash_at = 1; status == SIGKILL; crash_at++) {
            mkdir("w", 0755);
            status = in_child(finish_a_window);
            if (config == &folder)
                assert_readers_see(20);
            run_next_agent(config);
            size_t samples_files = count_files("w/*.samples");
            assert_int_equal(count_files("w/*"), samples_files + count_files(WINDOWS));
            assert_int_equal(config == &files ? total_of_files(WINDOWS) : total_of_folder("w"), 20);
            if (config == &folder)
                assert_true(samples_files == 1 && total_of_files(WINDOWS) == 20);
            remove_tree("w");
        }
        assert_true(status == 0 && crash_at > 4);
    }
}

/* With times, without, and of version 1. Returns their total. */
static uint64_t plant_one_of_each(void) {
    struct sample_log *sums = log_at(time_at(1), 10);
    sample_log_add(sums,
                   &(struct sample_row){.weight = 5,
                                        .event = (uint8_t)sample_log_add_event(sums, "alloc", 0)});
    struct buffer paths[] = {plant(shared_id_at(0), journal_of(timed_log_at(time_at(0), 10))),
                             plant(shared_id_at(1), journal_of(sums)),
                             plant(id_at(time_at(2)), read_bytes(FIXTURES "/journal-v1.journal"))};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        buffer_free(&paths[i]);
    return 20 + 15 + 308;
}

static void a_crash_at_any_step_of_recovery_leaves_each_window_once(void **state) {
    (void)state;
    config = &folder;
    int status = SIGKILL;
    for (crash_at = 1; status == SIGKILL; crash_at++) {
        uint64_t total = plant_one_of_each();
        status = in_child(start_and_stop);
        assert_readers_see(total);
        run_next_agent(&folder);
        assert_readers_see(total);
        assert_true(count_files("w/*.samples") == 1 && count_files("w/*") == 6);
        assert_int_equal(total_of_files(WINDOWS), total);
        remove_tree("w");
    }
    assert_true(status == 0 && crash_at > 8);
}

static void a_window_from_a_damaged_journal_says_so(void **state) {
    (void)state;
    struct buffer old = read_bytes(FIXTURES "/journal-v1.journal");
    struct buffer new = journal_of(log_at(time_at(1), 1));
    old.data[270] ^= 1; /* in the size of the second checkpoint */
    buffer_append_text(&new, "no record's header");
    struct buffer paths[] = {plant(id_at(time_at(0)), old), plant(shared_id_at(1), new)};
    run_next_agent(&folder);
    const char *const patterns[] = {"w/*0Z-*.gz", "w/*1Z-*.gz"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct profile *window = sum_of_files(patterns[i]);
        assert_true(profile_total(window) > 0 && !exists(paths[i].data));
        assert_string_equal(profile_metadata(window)->others, "notice.damaged_journal");
        profile_destroy(window);
        buffer_free(&paths[i]);
    }
}

static void an_event_named_like_a_path_gets_no_file(void **state) {
    (void)state;
    struct sample_log *log = log_at(time_at(0), 10);
    sample_log_add_event(log, "a/../../b", 0);
    struct buffer path = plant(shared_id_at(0), journal_of(log));
    run_next_agent(&folder);
    assert_only_windows(1, 10);
    buffer_free(&path);
}

static uint64_t recovered_by(struct store **stores, size_t count) {
    uint64_t recovered = 0;
    for (size_t i = 0; i < count; i++)
        recovered += health_of(stores[i]).recovered_windows;
    return recovered;
}

static void racing_agents_recover_each_journal_once(void **state) {
    (void)state;
    plant_journals(200);
    struct store *stores[4];
    for (size_t i = 0; i < COUNT_OF(stores); i++)
        stores[i] = open_store(folder);
    WAIT_UNTIL(recovered_by(stores, COUNT_OF(stores)) >= 200);
    assert_int_equal(recovered_by(stores, COUNT_OF(stores)), 200);
    for (size_t i = 0; i < COUNT_OF(stores); i++)
        close_store(stores[i]);
    assert_only_windows(200, 2000);
}

static void a_live_journal_is_left_alone_even_by_its_own_process(void **state) {
    (void)state;
    config = &folder;
    struct sample_log *log = log_at(time_at(0), 10);
    struct store *store = open_with_journal(log);
    run_next_agent(&folder);
    assert_int_equal(count_files(WINDOWS), 0);
    assert_int_equal(count_files("w/*.journal"), 1);
    store_finish(store, log);
    close_store(store);
    assert_only_windows(1, 10);
}

static int lifeline[2];

static void fork_and_die(void) {
    struct window_id id = shared_id_at(0);
    struct journal_file journal = {0};
    struct buffer bytes = journal_of(log_at(time_at(0), 10));
    journal_file_begin(&journal, open("w", O_PATH), &id, &bytes);
    if (fork() == 0) {
        close(lifeline[1]);
        _exit((int)read(lifeline[0], &(char){0}, 1));
    }
}

static void a_forked_child_does_not_keep_its_parents_journal_alive(void **state) {
    (void)state;
#ifdef UNDER_QEMU
    skip(); /* it ignores MADV_DONTFORK */
#endif
    assert_true(mkdir("w", 0755) == 0 && pipe(lifeline) == 0);
    assert_int_equal(in_child(fork_and_die), 0);
    run_next_agent(&folder);
    close(lifeline[0]);
    close(lifeline[1]);
    assert_only_windows(1, 10);
}

static void recover_as_another_user(void) {
    if (setuid(65534) != 0)
        _exit(1);
    run_next_agent(&folder);
}

static void another_users_journal_in_a_sticky_folder_is_recovered_once(void **state) {
    (void)state;
    if (geteuid() != 0)
        skip();
    plant_journals(1);
    assert_true(chmod(".", 0755) == 0 && chmod("w", 01777) == 0);
    for (int run = 0; run < 2; run++) {
        assert_int_equal(in_child(recover_as_another_user), 0);
        assert_int_equal(count_files("w/*"), 2);
        assert_int_equal(total_of_folder("w"), 10);
    }
    run_next_agent(&folder);
    assert_only_windows(1, 10);
}

static void a_recovered_window_is_as_private_as_its_journal(void **state) {
    (void)state;
    struct buffer path = plant_journal(0, 10);
    chmod(path.data, 0600);
    run_next_agent(&folder);
    struct window_id id = id_at(time_at(0));
    struct stat status = {0};
    assert_true(chdir("w") == 0 && stat(window_name(&id, WINDOW_FINISHED).text, &status) == 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    buffer_free(&path);
}

static void a_journal_that_cannot_be_read_stays_and_an_empty_one_goes(void **state) {
    (void)state;
    struct buffer newer = plant_journal(0, 1), torn = plant_journal(1, 1);
    write_bytes(newer.data, "\x89SJRN\r\n\x1a\3\0\0\0", 12);
    assert_int_equal(truncate(torn.data, 20), 0);
    run_next_agent(&folder);
    assert_true(exists(newer.data));
    assert_int_equal(count_files("w/*"), 1);
    buffer_free(&newer);
    buffer_free(&torn);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(a_crash_at_any_step_of_finishing_leaves_the_window_once),
        IN_SCRATCH_FOLDER(a_crash_at_any_step_of_recovery_leaves_each_window_once),
        IN_SCRATCH_FOLDER(a_window_from_a_damaged_journal_says_so),
        IN_SCRATCH_FOLDER(an_event_named_like_a_path_gets_no_file),
        IN_SCRATCH_FOLDER(racing_agents_recover_each_journal_once),
        IN_SCRATCH_FOLDER(a_live_journal_is_left_alone_even_by_its_own_process),
        IN_SCRATCH_FOLDER(a_forked_child_does_not_keep_its_parents_journal_alive),
        IN_SCRATCH_FOLDER(another_users_journal_in_a_sticky_folder_is_recovered_once),
        IN_SCRATCH_FOLDER(a_recovered_window_is_as_private_as_its_journal),
        IN_SCRATCH_FOLDER(a_journal_that_cannot_be_read_stays_and_an_empty_one_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
