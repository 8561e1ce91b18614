#include "agent/store/housekeeping.h"
#include "tests/unit/store/rig.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    WINDOW_SIZE = 100
};

static struct window_name name_at(int64_t second, enum window_file file) {
    struct window_id id = id_at(time_at(second));
    if (file == WINDOW_SAMPLES || file == WINDOW_JOURNAL)
        id = window_id_for_event(&id, "");
    return window_name(&id, file);
}

static void plant_file(const char *name, int64_t second) {
    write_bytes(name, (char[WINDOW_SIZE]){0}, WINDOW_SIZE);
    struct timespec written = to_timespec(time_at(second + 1));
    utimensat(AT_FDCWD, name, (struct timespec[]){written, written}, 0);
}

static void plant(int64_t first_second, int count) {
    for (int64_t second = first_second; second < first_second + count; second++)
        plant_file(name_at(second, WINDOW_FINISHED).text, second);
}

static bool is_kept(int64_t second) {
    return exists(name_at(second, WINDOW_FINISHED).text);
}

static bool go_on(void *context) {
    (void)context;
    return true;
}

static void apply(struct retention *retention, int64_t second) {
    retention->window_length = SECOND;
    retention_apply(retention, AT_FDCWD, time_at(second), &(struct yield){go_on, NULL});
}

static void the_oldest_go_until_the_rest_fit(void **state) {
    (void)state;
    plant(0, 10);
    apply(&(struct retention){.max_size = 10 * WINDOW_SIZE}, 10);
    assert_int_equal(count_files("*"), 10);
    apply(&(struct retention){.max_size = 4 * WINDOW_SIZE + 50}, 10);
    assert_true(count_files("*") == 4 && is_kept(6));
    apply(&(struct retention){.max_size = 1}, 10);
    assert_true(count_files("*") == 1 && is_kept(9));
}

static void old_samples_go_before_any_totals(void **state) {
    (void)state;
    plant(0, 10);
    for (int second = 0; second < 10; second++)
        plant_file(name_at(second, WINDOW_SAMPLES).text, second);
    apply(&(struct retention){.max_age = 8 * SECOND}, 10);
    assert_true(count_files("*.samples") == 9 && count_files("*.gz") == 9);
    apply(&(struct retention){.max_size = 12 * WINDOW_SIZE}, 10);
    assert_true(count_files("*.gz") == 9 && count_files("*.samples") == 3);
    assert_true(exists(name_at(7, WINDOW_SAMPLES).text));
    apply(&(struct retention){.max_size = 5 * WINDOW_SIZE}, 10);
    assert_true(count_files("*") == 5 && is_kept(6) && exists(name_at(9, WINDOW_SAMPLES).text));
}

static void age_counts_from_a_windows_end(void **state) {
    (void)state;
    plant(0, 10);
    apply(&(struct retention){.max_age = 5 * SECOND}, 10);
    assert_true(count_files("*") == 6 && is_kept(4));
}

static void nothing_but_our_finished_windows_is_deleted(void **state) {
    (void)state;
    plant(0, 2);
    plant_file(name_at(1, WINDOW_JOURNAL).text, 1);
    plant_file(name_at(2, WINDOW_PARTIAL).text, 2);
    plant_file("app.collapsed.gz", 0);
    plant_file("20260102T140200Z-notes.collapsed.gz", 0);
    assert_int_equal(symlink("app.collapsed.gz", name_at(3, WINDOW_FINISHED).text), 0);
    assert_int_equal(mkdir(name_at(4, WINDOW_FINISHED).text, 0755), 0);
    plant(1000, 1);
    apply(&(struct retention){.max_size = 1, .max_age = 10 * SECOND}, 1001);
    assert_false(is_kept(0));
    assert_int_equal(count_files("*"), 8);
}

static void windows_from_a_wrong_clock_do_not_crowd_out_true_ones(void **state) {
    (void)state;
    plant(100000000, 3);
    plant(0, 3);
    apply(&(struct retention){.max_size = 3 * WINDOW_SIZE}, 3);
    assert_true(count_files("*") == 3 && is_kept(0));
}

static void a_large_folder_gets_room_for_many_windows_at_once(void **state) {
    (void)state;
    plant(0, 2001);
    struct retention retention = {.max_size = 2000 * WINDOW_SIZE};
    apply(&retention, 2001);
    assert_int_equal(count_files("*"), 1980);
    assert_int_equal(retention.size, 1980 * WINDOW_SIZE);
}

static void a_store_keeps_its_folder_within_the_size(void **state) {
    (void)state;
    struct store *store =
        open_store((struct store_config){.dir = ".", .loop = SECOND, .max_size = 2000});
    for (int second = 0; second < 50; second++)
        store_finish(store, log_at(time_at(second), 1));
    WAIT_UNTIL(health_of(store).written_windows == 50);
    close_store(store);
    assert_in_range(count_files("*"), 2, 20);
    assert_int_equal(count_files("20260102T140249Z-*"), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(the_oldest_go_until_the_rest_fit),
        IN_SCRATCH_FOLDER(old_samples_go_before_any_totals),
        IN_SCRATCH_FOLDER(age_counts_from_a_windows_end),
        IN_SCRATCH_FOLDER(nothing_but_our_finished_windows_is_deleted),
        IN_SCRATCH_FOLDER(windows_from_a_wrong_clock_do_not_crowd_out_true_ones),
        IN_SCRATCH_FOLDER(a_large_folder_gets_room_for_many_windows_at_once),
        IN_SCRATCH_FOLDER(a_store_keeps_its_folder_within_the_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
