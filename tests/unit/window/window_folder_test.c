#include "output/window/folder.h"
#include "tests/fuzz/failing_allocator.h"
#include "tests/unit/window/scratch.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static struct window_name name_at(int64_t second, enum window_file file) {
    struct window_id id = id_at(second * SECOND);
    return window_name(&id, file);
}

static void create(int64_t second, enum window_file file) {
    close(creat(name_at(second, file).text, 0644));
}

static void names_round_trip(void **state) {
    (void)state;
    struct window_id id = {1835445720 * SECOND + 250 * MILLISECOND, 4242, "", "9f3c", "alloc"};
    window_id_set_host(&id, "web-1.example/7 x");
    struct window_name name = window_name(&id, WINDOW_FINISHED);
    assert_string_equal(name.text,
                        "20280229T140200.250Z-web-1.example_7_x-4242-9f3c.alloc.collapsed.gz");
    struct window_id parsed;
    enum window_file file;
    assert_true(window_name_parse(name.text, &parsed, &file));
    assert_int_equal(file, WINDOW_FINISHED);
    assert_int_equal(window_id_compare(&id, &parsed), 0);
    assert_string_equal(parsed.host, id.host);
    assert_int_equal(parsed.pid, 4242);
}

static void other_names_are_not_ours(void **state) {
    (void)state;
    static const char *const names[] = {
        "",
        "app.collapsed.gz",
        "20270229T140200Z-web1-1-9f3c.cpu.collapsed.gz",
        "20260101T240000Z-web1-1-9f3c.cpu.collapsed.gz",
        "20260101T140200.000Z-web1-1-9f3c.cpu.collapsed.gz",
        "20260101T140200Z-web1-1-9f3c.cpu.collapsed.gz.bak",
        "20260101T140200Z-web1-1-9f3c.collapsed.gz",
        "20260101T140200Z-web1-01-9f3c.cpu.collapsed.gz",
        "20260101T140200Z-web1-99999999999-9f3c.cpu.collapsed.gz",
        "20260101T140200Z-1-9f3c.cpu.collapsed.gz",
        "20260101T140200Z--1-9f3c.cpu.collapsed.gz",
        "20260101T140200Z-copy of-web1-1-9f3c.cpu.collapsed.gz",
        "20260101T140200Z-.journal",
    };
    struct window_id id;
    enum window_file file;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (window_name_parse(names[i], &id, &file))
            fail_msg("%s was accepted", names[i]);
}

static void list_three_windows(void *context) {
    (void)context;
    struct window_list list;
    struct error error;
    if (!window_list_read(&list, ".", &error)) {
        assert_true(allocation_has_failed());
        return;
    }
    static const enum window_file expected[] = {WINDOW_FINISHED, WINDOW_FINISHED, WINDOW_JOURNAL};
    assert_int_equal(list.count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_int_equal(list.entries[i].id.start, (i + 1) * SECOND);
        assert_int_equal(list.entries[i].file, expected[i]);
    }
    window_list_free(&list);
}

static void each_window_is_listed_once_in_order(void **state) {
    (void)state;
    create(3, WINDOW_JOURNAL);
    create(3, WINDOW_PARTIAL);
    create(2, WINDOW_JOURNAL);
    create(2, WINDOW_FINISHED);
    create(1, WINDOW_FINISHED);
    create(4, WINDOW_RECOVERING);
    write_bytes("notes.txt", "", 0);
    fail_each_allocation(list_three_windows, NULL);
}

static void opening_follows_a_window_that_was_finished_since(void **state) {
    (void)state;
    struct window_entry entry = {id_at(SECOND), WINDOW_JOURNAL};
    create(1, WINDOW_FINISHED);
    assert_int_equal(close(window_open(".", &entry, NULL)), 0);
    assert_int_equal(entry.file, WINDOW_FINISHED);

    unlink(name_at(1, WINDOW_FINISHED).text);
    assert_int_equal(window_open(".", &entry, NULL), WINDOW_OPEN_GONE);
    mkfifo(name_at(1, WINDOW_FINISHED).text, 0644);
    struct error error;
    assert_int_equal(window_open(".", &entry, &error), WINDOW_OPEN_FAILED);
    assert_non_null(strstr(error.text, "not a regular file"));
}

enum {
    ROTATIONS = 1500
};

static atomic_size_t windows_begun;

static void *rotate(void *unused) {
    for (int second = 0; second < ROTATIONS; second++) {
        create(second, WINDOW_JOURNAL);
        windows_begun++;
        create(second, WINDOW_FINISHED);
        unlink(name_at(second, WINDOW_JOURNAL).text);
    }
    return unused;
}

static void rotation_neither_hides_nor_repeats_a_window(void **state) {
    (void)state;
    pthread_t agent;
    assert_int_equal(pthread_create(&agent, NULL, rotate, NULL), 0);
    for (size_t begun = 0; begun < ROTATIONS;) {
        begun = windows_begun;
        struct window_list list;
        assert_true(window_list_read(&list, ".", NULL));
        assert_true(list.count >= begun);
        for (size_t i = 0; i < begun; i++)
            assert_int_equal(list.entries[i].id.start, i * SECOND);
        window_list_free(&list);
    }
    pthread_join(agent, NULL);
}

static void the_lock_tells_whether_the_writer_lives(void **state) {
    (void)state;
    int writer = creat("journal", 0644), reader = open("journal", O_RDONLY);
    assert_int_equal(flock(writer, LOCK_EX), 0);
    assert_false(window_writer_is_dead(reader));
    close(writer);
    assert_true(window_writer_is_dead(reader));
    unlink("journal");
    assert_false(window_writer_is_dead(reader));
    close(reader);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_round_trip),
        cmocka_unit_test(other_names_are_not_ours),
        IN_SCRATCH_FOLDER(each_window_is_listed_once_in_order),
        IN_SCRATCH_FOLDER(opening_follows_a_window_that_was_finished_since),
        IN_SCRATCH_FOLDER(rotation_neither_hides_nor_repeats_a_window),
        IN_SCRATCH_FOLDER(the_lock_tells_whether_the_writer_lives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
