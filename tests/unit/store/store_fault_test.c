#include "tests/unit/store/rig.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define WINDOWS "w/*.collapsed.gz"

static struct store *open_folder(size_t queue_limit) {
    return open_store(
        (struct store_config){.dir = "w", .loop = SECOND, .queue_limit = queue_limit});
}

static void run_window(struct store *store, int second) {
    struct sample_log *log = log_at(time_at(second), 4);
    store_checkpoint(store, log);
    add_rows(log, "main;rest", 6);
    store_finish(store, log);
}

static void windows_wait_in_memory_while_the_disk_is_full(void **state) {
    (void)state;
    struct store *store = open_folder(0);
    set_disk(ENOSPC);
    for (int second = 0; second < 20; second++)
        run_window(store, second);
    WAIT_UNTIL(health_of(store).failing && count_files("w/*") == 0);
    assert_non_null(strstr(health_of(store).last_error.text, "No space left"));
    assert_int_equal(health_of(store).queued_windows, 20);

    set_disk(DISK_WORKS);
    WAIT_UNTIL(health_of(store).queued_windows == 0);
    assert_false(health_of(store).failing);
    close_store(store);
    struct profile *sum = sum_of_files(WINDOWS);
    assert_stacks(sum, "main;rest 120\nmain;work 80\n");
    assert_int_equal(profile_metadata(sum)->recovered, 0);
    assert_int_equal(count_files("w/*"), 20);
    profile_destroy(sum);
}

static void overflow_the_queue(int fault) {
    enum {
        LIMIT = 64 << 10,
        COUNT = 500
    };
    struct store *store = open_folder(LIMIT);
    set_disk(fault);
    for (int second = 0; second < COUNT; second++) {
        run_window(store, second);
        WAIT_UNTIL(faulted_writes > 0);
        assert_true(health_of(store).memory <= LIMIT);
    }
    set_disk(DISK_WORKS);
    close_store(store);
    /* What was dropped from memory but had reached its journal is for the next agent. */
    close_store(open_folder(0));

    struct profile *sum = sum_of_files(WINDOWS);
    assert_true(profile_metadata(sum)->dropped_windows > COUNT / 2);
    assert_int_equal(profile_total(sum) + profile_metadata(sum)->dropped, COUNT * 10);
    assert_int_equal(count_files("w/20260102T141019Z-*.collapsed.gz"), 1);
    assert_int_equal(count_files("w/*"), count_files(WINDOWS));
    profile_destroy(sum);
    remove_tree("w");
}

static void what_does_not_fit_is_dropped_oldest_first_and_recorded(void **state) {
    (void)state;
    overflow_the_queue(ENOSPC);
    overflow_the_queue(DISK_STALLS);
}

static void the_journal_heals_after_a_torn_write(void **state) {
    (void)state;
    struct store *store = open_folder(0);
    struct sample_log *log = log_at(time_at(0), 1);
    store_checkpoint(store, log);
    WAIT_UNTIL(total_of_folder("w") == 1);
    set_disk(ENOSPC);
    for (int i = 0; i < 2000; i++) {
        char stack[32];
        snprintf(stack, sizeof stack, "main;method%d", i);
        add_rows(log, stack, 1);
        store_checkpoint(store, log);
    }
    WAIT_UNTIL(health_of(store).failing);
    assert_true(total_of_folder("w") < 2001);
    set_disk(DISK_WORKS);
    WAIT_UNTIL((store_checkpoint(store, log), total_of_folder("w") == 2001));
    store_finish(store, log);
    close_store(store);
}

static void a_removed_folder_comes_back_with_the_whole_open_window(void **state) {
    (void)state;
    struct store *store = open_folder(0);
    struct sample_log *log = log_at(time_at(0), 5);
    store_checkpoint(store, log);
    WAIT_UNTIL(total_of_folder("w") == 5);
    remove_tree("w");
    add_rows(log, "main;rest", 2);
    WAIT_UNTIL((store_checkpoint(store, log), total_of_folder("w") == 7));
    assert_int_equal(rename("w", "moved"), 0);
    store_finish(store, log);
    close_store(store);
    assert_int_equal(total_of_files(WINDOWS), 7);
}

static off_t journal_size(void) {
    glob_t found = {0};
    struct stat status = {0};
    if (glob("w/*.journal", 0, NULL, &found) == 0)
        stat(found.gl_pathv[0], &status);
    globfree(&found);
    return status.st_size;
}

static void a_long_windows_journal_stays_small(void **state) {
    (void)state;
    struct store *store = open_folder(0);
    struct sample_log *log = log_at(time_at(0), 0);
    char tag[8000] = {0};
    for (int i = 0; i < 1500; i++) {
        assert_true(metadata_set_tag(profile_metadata(sample_log_stacks(log)), "padding",
                                     memset(tag, 'a' + i % 26, 7999)));
        add_rows(log, "main;work", 1);
        store_checkpoint(store, log);
        usleep(100);
        assert_true(journal_size() < 5 << 20);
    }
    WAIT_UNTIL((store_checkpoint(store, log), total_of_folder("w") == 1500));
    store_finish(store, log);
    close_store(store);
    assert_int_equal(count_files("w/*"), 1);
}

static void a_window_that_can_never_be_written_does_not_hold_up_the_rest(void **state) {
    (void)state;
    mkdir("1.txt.gz", 0755);
    struct store *store = open_store((struct store_config){.file = "%n.txt.gz", .loop = SECOND});
    for (int second = 0; second < 3; second++)
        store_finish(store, log_at(time_at(second), 10));
    close_store(store);
    struct profile *last = sum_of_files("2.txt.gz");
    assert_int_equal(profile_metadata(last)->dropped, 10);
    profile_destroy(last);
}

static void the_other_events_are_written_when_one_cannot_be(void **state) {
    (void)state;
    mkdir("1.cpu.txt.gz", 0755);
    struct store *store =
        open_store((struct store_config){.file = "%n.%e.txt.gz", .loop = SECOND, .event_count = 2});
    for (int second = 0; second < 3; second++)
        store_finish(store, timed_log_at(time_at(second), 10));
    close_store(store);
    struct profile *cpu = sum_of_files("[02].cpu.txt.gz"), *alloc = sum_of_files("*.alloc.txt.gz");
    assert_true(profile_total(cpu) == 20 && profile_metadata(cpu)->dropped == 10);
    assert_true(profile_total(alloc) == 30 && profile_metadata(alloc)->dropped == 0);
    profile_destroy(cpu);
    profile_destroy(alloc);
}

static void a_window_that_has_to_wait_keeps_its_samples(void **state) {
    (void)state;
    struct store *store =
        open_store((struct store_config){.dir = "w", .loop = SECOND, .event_count = 2});
    set_disk(EIO);
    for (int second = 0; second < 3; second++)
        store_finish(store, timed_log_at(time_at(second), 10));
    WAIT_UNTIL(health_of(store).failing);
    set_disk(DISK_WORKS);
    close_store(store);
    assert_true(count_files("w/*.samples") == 3 && count_files("w/*") == 9);
    assert_int_equal(total_of_folder("w"), 60);
}

static void a_window_is_on_the_disk_before_its_journal_goes(void **state) {
    (void)state;
    struct store *store =
        open_store((struct store_config){.dir = "w", .loop = SECOND, .event_count = 2});
    struct sample_log *log = timed_log_at(time_at(0), 1);
    store_checkpoint(store, log);
    WAIT_UNTIL(total_of_folder("w") == 2);
    memset(disk_steps, 0, sizeof disk_steps);
    store_finish(store, log);
    close_store(store);
    assert_string_equal(disk_steps, "srsrsrsu");
}

static void closing_says_what_was_lost_and_leaves_no_empty_file(void **state) {
    (void)state;
    struct store *store = open_store((struct store_config){.file = "a.txt"});
    set_disk(ENOSPC);
    store_finish(store, log_at(time_at(0), 1));
    struct error error;
    assert_false(store_close(store, &error));
    set_disk(DISK_WORKS);
    assert_non_null(strstr(error.text, "a.txt: No space left"));
    assert_int_equal(count_files("*"), 0);
}

static void closing_does_not_wait_for_a_stalled_disk(void **state) {
    (void)state;
    struct store *store = open_store((struct store_config){.file = "a.txt"});
    set_disk(DISK_STALLS);
    store_finish(store, log_at(time_at(0), 1));
    struct error error;
    assert_false(store_close(store, &error));
    assert_non_null(strstr(error.text, "makes no progress"));
    set_disk(DISK_WORKS);
    WAIT_UNTIL(exists("a.txt"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(windows_wait_in_memory_while_the_disk_is_full),
        IN_SCRATCH_FOLDER(what_does_not_fit_is_dropped_oldest_first_and_recorded),
        IN_SCRATCH_FOLDER(the_journal_heals_after_a_torn_write),
        IN_SCRATCH_FOLDER(a_removed_folder_comes_back_with_the_whole_open_window),
        IN_SCRATCH_FOLDER(a_long_windows_journal_stays_small),
        IN_SCRATCH_FOLDER(a_window_that_can_never_be_written_does_not_hold_up_the_rest),
        IN_SCRATCH_FOLDER(the_other_events_are_written_when_one_cannot_be),
        IN_SCRATCH_FOLDER(a_window_that_has_to_wait_keeps_its_samples),
        IN_SCRATCH_FOLDER(a_window_is_on_the_disk_before_its_journal_goes),
        IN_SCRATCH_FOLDER(closing_says_what_was_lost_and_leaves_no_empty_file),
        IN_SCRATCH_FOLDER(closing_does_not_wait_for_a_stalled_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
