#include "output/log_writer.h"
#include "output/window/folder.h"
#include "output/window/journal.h"
#include "tests/fuzz/failing_allocator.h"
#include "tests/unit/samples/examples.h"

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
        "20260101T140200Z-web1-1-9f3c.cpu.samples",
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

/* Writes the example log, or one event of it, as a file of the window at `second`. */
static struct window_name plant(int64_t second, const char *event, enum window_file file) {
    struct window_id id = id_at(second * SECOND);
    id = window_id_for_event(&id, event);
    struct sample_log *log = example_log(true);
    sample_log_close_rows(log);
    struct buffer bytes = {0};
    struct sink sink = sink_to_buffer(&bytes);
    struct log_encoder encoder = {0};
    if (file == WINDOW_JOURNAL)
        journal_append_checkpoint(&encoder, log, true, &bytes);
    else
        log_write(log, *event ? FORMAT_COLLAPSED_GZIP : FORMAT_SAMPLES, event, &sink);
    write_bytes(window_name(&id, file).text, bytes.data, bytes.size);
    encoder_reset(&encoder);
    buffer_free(&bytes);
    sample_log_destroy(log);
    return window_name(&id, file);
}

static void assert_listed(bool (*read)(struct window_list *, const char *, struct error *),
                          const char *expected) {
    struct window_list list;
    struct buffer text = {0};
    assert_true(read(&list, ".", NULL));
    for (const struct window_entry *entry = list.entries; entry < list.entries + list.count;
         entry++)
        buffer_printf(&text, "%d%s ", (int)(entry->id.start / SECOND),
                      strchr(window_name(&entry->id, entry->file).text, '.'));
    assert_string_equal(text.data, expected);
    buffer_free(&text);
    window_list_free(&list);
}

static void each_kind_of_reader_gets_each_event_once(void **state) {
    (void)state;
    plant(1, "", WINDOW_SAMPLES);
    plant(1, "cpu", WINDOW_FINISHED);
    plant(2, "", WINDOW_JOURNAL);
    plant(2, "live", WINDOW_FINISHED);
    plant(3, "", WINDOW_JOURNAL);
    plant(3, "", WINDOW_SAMPLES);
    plant(4, "", WINDOW_JOURNAL);
    assert_listed(window_list_read_logs, "1.samples 2.cpu.journal 2.live.collapsed.gz "
                                         "2.wall.journal 3.samples 4.journal ");
    assert_listed(window_list_read,
                  "1.cpu.collapsed.gz 2.cpu.journal 2.live.collapsed.gz 2.wall.journal "
                  "3.cpu.journal 3.live.journal 3.wall.journal "
                  "4.cpu.journal 4.live.journal 4.wall.journal ");
}

static bool count_events(void *count, struct sample_log *log, struct error *error) {
    (void)error;
    *(size_t *)count += sample_log_tables(log).event_count;
    sample_log_destroy(log);
    return true;
}

static size_t events_read_for(const struct window_entry *entry) {
    size_t count = 0;
    assert_true(window_read_logs(
        ".", entry, (struct reading){.take_log = count_events, .context = &count}, NULL));
    return count;
}

static void reading_logs_follows_a_window_through_its_life(void **state) {
    (void)state;
    struct window_name journal = plant(1, "", WINDOW_JOURNAL);
    struct window_list list;
    assert_true(window_list_read_logs(&list, ".", NULL));
    assert_int_equal(events_read_for(list.entries), 4);
    struct window_name names[] = {plant(1, "", WINDOW_SAMPLES), plant(1, "cpu", WINDOW_FINISHED),
                                  plant(1, "wall", WINDOW_FINISHED)};
    unlink(journal.text);
    assert_int_equal(events_read_for(list.entries), 4);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        unlink(names[i].text);
        assert_int_equal(events_read_for(list.entries), 2 - i);
    }
    window_list_free(&list);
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
        IN_SCRATCH_FOLDER(each_kind_of_reader_gets_each_event_once),
        IN_SCRATCH_FOLDER(reading_logs_follows_a_window_through_its_life),
        IN_SCRATCH_FOLDER(rotation_neither_hides_nor_repeats_a_window),
        IN_SCRATCH_FOLDER(the_lock_tells_whether_the_writer_lives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
