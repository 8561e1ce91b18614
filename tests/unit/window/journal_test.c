#include "output/reader.h"
#include "output/samples/record.h"
#include "output/window/journal.h"
#include "support/hash.h"
#include "tests/fuzz/failing_allocator.h"
#include "tests/unit/samples/examples.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define MAGIC "\x89SJRN\r\n\x1a"

enum {
    CHECKPOINTS = 6
};

/* A journal, and what it holds after each number of checkpoints. */
struct history {
    struct buffer bytes;
    size_t ends[CHECKPOINTS + 1];
    char *contents[CHECKPOINTS + 1];
};

static struct history timed, summed;

static uint64_t draw(uint64_t *random, uint64_t bound) {
    return (*random = hash_word(*random)) % bound;
}

static void change_at_random(struct sample_log *log, uint64_t *random, uint32_t handles[4]) {
    char stack[64];
    snprintf(stack, sizeof stack, "A.main;A.f%d:3;g%d", (int)draw(random, 3), (int)draw(random, 3));
    struct sample_row row = {.time = EXAMPLE_START + (int64_t)draw(random, 60000) * MILLISECOND,
                             .weight = 1 + (*random >> (20 + *random % 44)),
                             .stack = stack_of(log, stack),
                             .thread = thread_of(log, "worker", draw(random, 3)),
                             .event = (uint8_t)draw(random, 3)};
    uint32_t *handle = &handles[draw(random, 4)];
    uint64_t action = draw(random, 4);
    if (action == 0) {
        sample_log_add(log, &row);
        sample_log_count_durations(log, &(struct log_duration_count){1, row.event, 1, 5});
    } else if (!*handle) {
        *handle = sample_log_open_row(log, &row);
    } else if (action == 1) {
        sample_log_close_row(log, *handle);
        *handle = 0;
    } else {
        row = *sample_log_row(log, *handle);
        row.weight += draw(random, 2);
        row.duration += SECOND;
        sample_log_update_row(log, *handle, &row);
    }
}

static void record_history(struct history *history, bool has_times, uint64_t random) {
    struct sample_log *log = example_log(has_times);
    struct log_encoder encoder = {0};
    uint32_t handles[4] = {0};
    for (size_t checkpoint = 1; checkpoint <= CHECKPOINTS; checkpoint++) {
        for (int i = 0; i < 6; i++)
            change_at_random(log, &random, handles);
        sample_log_event_metadata(log, checkpoint % 3)->samples += 60;
        profile_metadata(sample_log_stacks(log))->end += 750 * MILLISECOND;
        bool begins = journal_append_checkpoint(&encoder, log, true, &history->bytes);
        assert_int_equal(begins, checkpoint == 1);
        history->ends[checkpoint] = history->bytes.size;
        history->contents[checkpoint] = log_text(log);
    }
    encoder_reset(&encoder);
    sample_log_destroy(log);
}

static int record_histories(void **state) {
    (void)state;
    record_history(&timed, true, 1);
    record_history(&summed, false, 2);
    return 0;
}

static size_t whole_checkpoints_in(const struct history *history, size_t size) {
    size_t count = 0;
    while (count < CHECKPOINTS && history->ends[count + 1] <= size)
        count++;
    return count;
}

static void assert_torn_at(const struct history *history, const void *bytes, size_t size,
                           size_t checkpoints) {
    struct journal_summary summary;
    struct sample_log *log = journal_decode(bytes, size, &summary, NULL);
    assert_non_null(log);
    assert_int_equal(summary.checkpoints, checkpoints);
    assert_false(summary.damaged);
    char *text = log_text(log);
    if (checkpoints > 0)
        assert_string_equal(text, history->contents[checkpoints]);
    free(text);
    sample_log_destroy(log);
}

static void every_checkpoint_gives_the_log_as_it_stood(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct history history = {0};
        record_history(&history, seed % 2, seed);
        for (size_t count = 1; count <= CHECKPOINTS; count++) {
            assert_torn_at(&history, history.bytes.data, history.ends[count], count);
            free(history.contents[count]);
        }
        buffer_free(&history.bytes);
    }
}

/* As a crash leaves it, and as a power cut does. */
static void a_journal_torn_at_any_byte_reads_as_its_last_whole_checkpoint(void **state) {
    (void)state;
    char *zeroed = calloc(timed.bytes.size, 1);
    for (size_t size = 0; size <= timed.bytes.size; size++) {
        assert_torn_at(&timed, timed.bytes.data, size, whole_checkpoints_in(&timed, size));
        memcpy(zeroed, timed.bytes.data, size);
        if (size >= PREAMBLE_SIZE)
            assert_torn_at(&timed, zeroed, timed.bytes.size, whole_checkpoints_in(&timed, size));
    }
    free(zeroed);
}

static bool drop_log(void *context, struct sample_log *log, struct error *error) {
    (void)context, (void)error;
    sample_log_destroy(log);
    return true;
}

static void assert_every_flipped_bit_shows(struct buffer *bytes) {
    struct reading reading = {.name = "journal",
                              .descriptor = -1,
                              .bytes = bytes->data,
                              .size = bytes->size,
                              .take_log = drop_log};
    assert_true(log_read(&reading, NULL));
    for (size_t bit = 0; bit < bytes->size * 8; bit++) {
        bytes->data[bit / 8] ^= (char)(1 << bit % 8);
        if (log_read(&reading, NULL))
            fail_msg("bit %zu of byte %zu went unnoticed", bit % 8, bit / 8);
        bytes->data[bit / 8] ^= (char)(1 << bit % 8);
    }
}

static void append_version_1_record(struct buffer *bytes, const void *payload, uint32_t size) {
    uint32_t header[] = {htole32(size), htole32(crc32(0, payload, size))};
    buffer_append(bytes, header, sizeof header);
    buffer_append(bytes, payload, size);
}

/* Where the records of the fixture end. A torn one follows. */
static const size_t version_1_ends[] = {239, 268, 465};

static struct buffer version_1_fixture(void) {
    struct buffer bytes = read_bytes(FIXTURES "/journal-v1.journal");
    buffer_truncate(&bytes, version_1_ends[2]);
    return bytes;
}

static void no_flipped_bit_passes_for_a_torn_end(void **state) {
    (void)state;
    struct buffer old = version_1_fixture(), new = {0};
    buffer_append(&new, summed.bytes.data, summed.ends[2]);
    for (int is_sealed = 0; is_sealed < 2; is_sealed++) {
        assert_every_flipped_bit_shows(&old);
        assert_every_flipped_bit_shows(&new);
        append_version_1_record(&old, "\2", 1);
        journal_append_seal("", &new);
    }
    buffer_free(&old);
    buffer_free(&new);
}

static void a_torn_journal_of_version_1_is_not_damaged(void **state) {
    (void)state;
    struct buffer bytes = version_1_fixture();
    char *zeroed = calloc(bytes.size + 64, 1);
    for (size_t size = PREAMBLE_SIZE; size <= bytes.size; size++) {
        struct journal_summary cut, padded;
        sample_log_destroy(journal_decode(bytes.data, size, &cut, NULL));
        sample_log_destroy(
            journal_decode(memcpy(zeroed, bytes.data, size), bytes.size + 64, &padded, NULL));
        assert_false(cut.damaged);
        /* A record whose last few bytes alone are zeros cannot be told from a damaged one. */
        bool is_near_end = false;
        for (size_t i = 0; i < COUNT_OF(version_1_ends); i++)
            is_near_end |= version_1_ends[i] - size < 8;
        assert_true(!padded.damaged || is_near_end);
    }
    free(zeroed);
    buffer_free(&bytes);
}

static void a_damaged_journal_gives_its_first_part_and_says_so(void **state) {
    (void)state;
    timed.bytes.data[timed.ends[2] + 3] ^= 1;
    struct journal_summary summary;
    struct sample_log *log = journal_decode(timed.bytes.data, timed.bytes.size, &summary, NULL);
    timed.bytes.data[timed.ends[2] + 3] ^= 1;
    assert_true(summary.damaged && summary.checkpoints == 2);
    char *text = log_text(log);
    assert_non_null(strstr(text, "notice.damaged_journal="));
    free(text);
    sample_log_destroy(log);
}

static size_t checkpoint_size(struct log_encoder *encoder, const struct sample_log *log) {
    struct buffer bytes = {0};
    journal_append_checkpoint(encoder, log, false, &bytes);
    size_t size = bytes.size;
    buffer_free(&bytes);
    return size;
}

static void a_checkpoint_holds_only_what_is_new(void **state) {
    (void)state;
    for (int has_times = 0; has_times < 2; has_times++) {
        struct sample_log *log = example_log(has_times);
        struct log_encoder encoder = {0};
        assert_true(checkpoint_size(&encoder, log) > 500);
        profile_metadata(sample_log_stacks(log))->end += SECOND;
        assert_int_equal(checkpoint_size(&encoder, log), 0);
        struct sample_row row = sample_log_tables(log).rows[0];
        sample_log_add(log, &row);
        assert_in_range(checkpoint_size(&encoder, log), 30, 70);
        encoder_reset(&encoder);
        sample_log_destroy(log);
    }
}

static void a_thinned_log_begins_its_journal_again(void **state) {
    (void)state;
    struct sample_log *log = example_log(true);
    struct log_encoder encoder = {0};
    struct buffer bytes = {0};
    checkpoint_size(&encoder, log);
    sample_log_limit_memory(log, 1);
    for (int i = 0; i < 1000; i++)
        sample_log_add(log, &(struct sample_row){.time = EXAMPLE_START, .weight = 1});
    assert_true(journal_append_checkpoint(&encoder, log, false, &bytes));
    struct sample_log *decoded =
        journal_decode(bytes.data, bytes.size, &(struct journal_summary){0}, NULL);
    assert_same_log(decoded, log);
    sample_log_destroy(decoded);
    sample_log_destroy(log);
    encoder_reset(&encoder);
    buffer_free(&bytes);
}

static void version_1_still_reads(void **state) {
    (void)state;
    int file = open(FIXTURES "/journal-v1.journal", O_RDONLY);
    struct journal_summary summary;
    struct profile *profile = journal_read_event(file, "cpu", &summary, NULL);
    assert_stacks(profile, "Shop.main 2\nShop.main;Shop.café 300\nShop.main;memcpy 5\n"
                           "[incomplete:out_of_memory] 1\n");
    assert_int_equal(summary.checkpoints, 2);
    const struct metadata *metadata = profile_metadata(profile);
    assert_string_equal(metadata->instance, "9f3c61d07a5be284");
    assert_int_equal(metadata->end - metadata->start, SECOND);
    assert_int_equal(metadata->samples, 308);
    assert_int_equal(metadata->recovered, 1);
    profile_destroy(profile);

    struct sample_log *log = journal_read(file, &summary, NULL);
    char *text = log_text(log);
    assert_non_null(strstr(text, "Shop.café(Shop.java:300 kind 4)"));
    free(text);
    sample_log_destroy(log);
    close(file);
}

static void assert_refused(const void *bytes, size_t size, const char *cause) {
    struct error error;
    assert_null(journal_decode(bytes, size, &(struct journal_summary){0}, &error));
    assert_non_null(strstr(error.text, cause));
}

static void assert_malformed(const unsigned char *payload, uint32_t size) {
    struct buffer bytes = {0};
    preamble_append(&bytes, MAGIC, 1);
    append_version_1_record(&bytes, payload, size);
    assert_refused(bytes.data, bytes.size, "checkpoint 1 of the journal is malformed");
    buffer_free(&bytes);
}

static void what_is_no_journal_of_ours_is_refused_with_the_cause(void **state) {
    (void)state;
    assert_refused("main;work 1\n", 12, "not a journal");
    assert_refused(MAGIC "\3\0\0\0", PREAMBLE_SIZE, "version 3");
    static const unsigned char unknown_text[] = {1, 0, 0, 1, 9, 0, 0, 0, 0, 0};
    static const unsigned char own_parent[] = {1, 0, 0, 0, 1, 0, 0, 0};
    static const unsigned char parent_before_root[] = {1, 0, 0, 0, 1, 3, 0, 0};
    static const unsigned char unknown_node[] = {1, 0, 0, 0, 0, 2, 1, 0};
    static const unsigned char overlong_list[] = {1, 0, 0xff, 0xff, 0xff, 0x7f};
    assert_malformed(unknown_text, sizeof unknown_text);
    assert_malformed(own_parent, sizeof own_parent);
    assert_malformed(parent_before_root, sizeof parent_before_root);
    assert_malformed(unknown_node, sizeof unknown_node);
    assert_malformed(overlong_list, sizeof overlong_list);
}

static void decode_and_encode(void *context) {
    const struct buffer *journal = context;
    struct error error;
    struct journal_summary summary;
    struct sample_log *log = journal_decode(journal->data, journal->size, &summary, &error);
    if (!log) {
        assert_non_null(strstr(error.text, "memory"));
        return;
    }
    struct log_encoder encoder = {0};
    struct buffer bytes = {0};
    journal_append_checkpoint(&encoder, log, true, &bytes);
    stop_failing_allocations();
    if (!bytes.failed) {
        struct sample_log *expected = journal_decode(journal->data, journal->size, &summary, NULL);
        struct sample_log *again = journal_decode(bytes.data, bytes.size, &summary, NULL);
        assert_same_log(again, expected);
        sample_log_destroy(again);
        sample_log_destroy(expected);
    }
    encoder_reset(&encoder);
    buffer_free(&bytes);
    sample_log_destroy(log);
}

static void a_failed_allocation_gives_an_error_or_the_whole_log(void **state) {
    (void)state;
    struct buffer old = version_1_fixture();
    assert_true(fail_each_allocation(decode_and_encode, &timed.bytes) > 10);
    assert_true(fail_each_allocation(decode_and_encode, &summed.bytes) > 10);
    assert_true(fail_each_allocation(decode_and_encode, &old) > 10);
    buffer_free(&old);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_checkpoint_gives_the_log_as_it_stood),
        cmocka_unit_test(a_journal_torn_at_any_byte_reads_as_its_last_whole_checkpoint),
        cmocka_unit_test(no_flipped_bit_passes_for_a_torn_end),
        cmocka_unit_test(a_torn_journal_of_version_1_is_not_damaged),
        cmocka_unit_test(a_damaged_journal_gives_its_first_part_and_says_so),
        cmocka_unit_test(a_checkpoint_holds_only_what_is_new),
        cmocka_unit_test(a_thinned_log_begins_its_journal_again),
        cmocka_unit_test(version_1_still_reads),
        cmocka_unit_test(what_is_no_journal_of_ours_is_refused_with_the_cause),
        cmocka_unit_test(a_failed_allocation_gives_an_error_or_the_whole_log),
    };
    return cmocka_run_group_tests(tests, record_histories, NULL);
}
