#include "agent/store/journal_file.h"
#include "output/window/journal_encoder.h"
#include "tests/unit/store/rig.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#define WINDOWS "w/*.collapsed.gz"

static const struct store_config folder = {.dir = "w", .loop = SECOND};
static const struct store_config files = {.file = "w/app-%t.collapsed.gz", .loop = SECOND};
static const struct store_config *config;
static int crash_at;

static void start_and_stop(void) {
    changes_until_crash = crash_at;
    close_store(open_store(*config));
}

static void run_next_agent(const struct store_config *next) {
    close_store(open_store(*next));
}

static struct buffer plant_journal(int second, uint64_t count) {
    struct profile *profile = profile_at(time_at(second), count);
    struct window_id id = id_at(time_at(second));
    struct buffer bytes = {0}, path = {0};
    journal_encode_whole(profile, &bytes);
    buffer_printf(&path, "w/%s", window_name(&id, WINDOW_JOURNAL).text);
    mkdir("w", 0755);
    write_bytes(path.data, bytes.data, bytes.size);
    buffer_free(&bytes);
    profile_destroy(profile);
    return path;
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

static struct store *open_with_journal(struct profile *profile) {
    struct store *store = open_store(*config);
    store_checkpoint(store, 0, profile);
    WAIT_UNTIL(total_of_folder("w") == profile_total(profile));
    return store;
}

static void finish_a_window(void) {
    struct profile *profile = profile_at(time_at(0), 10);
    struct store *store = open_with_journal(profile);
    changes_until_crash = crash_at;
    store_finish(store, 0, profile);
    close_store(store);
}

static void a_crash_at_any_step_of_finishing_leaves_the_window_once(void **state) {
    (void)state;
    const struct store_config *configs[] = {&folder, &files};
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        config = configs[i];
        int status = SIGKILL;
        for (crash_at = 1; status == SIGKILL; crash_at++) {
            mkdir("w", 0755);
            status = in_child(finish_a_window);
            if (config == &folder)
                assert_int_equal(total_of_folder("w"), 10);
            run_next_agent(config);
            assert_only_windows(1, 10);
            remove_tree("w");
        }
        assert_true(status == 0 && crash_at > 4);
    }
}

static void a_crash_at_any_step_of_recovery_leaves_each_window_once(void **state) {
    (void)state;
    config = &folder;
    int status = SIGKILL;
    for (crash_at = 1; status == SIGKILL; crash_at++) {
        plant_journals(2);
        status = in_child(start_and_stop);
        assert_int_equal(total_of_folder("w"), 20);
        run_next_agent(&folder);
        assert_only_windows(2, 20);
        remove_tree("w");
    }
    assert_true(status == 0 && crash_at > 8);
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
    struct profile *profile = profile_at(time_at(0), 10);
    struct store *store = open_with_journal(profile);
    run_next_agent(&folder);
    assert_int_equal(count_files(WINDOWS), 0);
    assert_int_equal(count_files("w/*.journal"), 1);
    store_finish(store, 0, profile);
    close_store(store);
    assert_only_windows(1, 10);
}

static int lifeline[2];

static void fork_and_die(void) {
    struct profile *profile = profile_at(time_at(0), 10);
    struct window_id id = id_at(time_at(0));
    struct journal_file journal = {0};
    struct buffer bytes = {0};
    journal_encode_whole(profile, &bytes);
    journal_file_begin(&journal, open("w", O_PATH), &id, &bytes);
    if (fork() == 0) {
        close(lifeline[1]);
        _exit((int)read(lifeline[0], &(char){0}, 1));
    }
}

static void a_forked_child_does_not_keep_its_parents_journal_alive(void **state) {
    (void)state;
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
        IN_SCRATCH_FOLDER(racing_agents_recover_each_journal_once),
        IN_SCRATCH_FOLDER(a_live_journal_is_left_alone_even_by_its_own_process),
        IN_SCRATCH_FOLDER(a_forked_child_does_not_keep_its_parents_journal_alive),
        IN_SCRATCH_FOLDER(another_users_journal_in_a_sticky_folder_is_recovered_once),
        IN_SCRATCH_FOLDER(a_recovered_window_is_as_private_as_its_journal),
        IN_SCRATCH_FOLDER(a_journal_that_cannot_be_read_stays_and_an_empty_one_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
