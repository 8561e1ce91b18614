#include "output/window/journal_encoder.h"
#include "output/window/journal_format.h"
#include "support/hash.h"
#include "tests/fuzz/failing_allocator.h"
#include "tests/unit/window/scratch.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CHECKPOINTS = 8
};

/* A journal, and what it holds after each number of checkpoints. */
static struct {
    struct buffer bytes;
    size_t ends[CHECKPOINTS + 1];
    char *stacks[CHECKPOINTS + 1];
} history;

static int record_history(void **state) {
    (void)state;
    struct profile *profile = profile_at(1000 * SECOND, 0);
    struct journal_encoder encoder = {0};
    history.stacks[0] = collapsed_text(profile);
    uint64_t random = 1;
    for (size_t checkpoint = 1; checkpoint <= CHECKPOINTS; checkpoint++) {
        for (int i = 0; i < 12; i++) {
            char stack[64];
            random = hash_word(random);
            snprintf(stack, sizeof stack, "main;f%d;g%d", (int)(random % 5), (int)(random % 7));
            add_samples(profile, stack, random >> (20 + random % 44));
        }
        profile_add(profile, PROFILE_OVERFLOW, checkpoint % 2);
        journal_encode(&encoder, profile, &history.bytes);
        history.ends[checkpoint] = history.bytes.size;
        history.stacks[checkpoint] = collapsed_text(profile);
    }
    journal_encoder_reset(&encoder);
    profile_destroy(profile);
    return 0;
}

static size_t whole_checkpoints_in(size_t size) {
    size_t count = 0;
    while (count < CHECKPOINTS && history.ends[count + 1] <= size)
        count++;
    return count;
}

static struct journal_summary assert_reads_as(const struct buffer *bytes, size_t checkpoints) {
    struct journal_summary summary;
    struct profile *profile = journal_decode(bytes->data, bytes->size, &summary, NULL);
    assert_int_equal(summary.checkpoints, checkpoints);
    assert_stacks(profile, history.stacks[checkpoints]);
    profile_destroy(profile);
    return summary;
}

static void a_journal_cut_at_any_byte_reads_as_its_last_whole_checkpoint(void **state) {
    (void)state;
    for (size_t size = 0; size <= history.bytes.size; size++) {
        struct buffer cut = {0};
        buffer_append(&cut, history.bytes.data, size);
        assert_false(assert_reads_as(&cut, whole_checkpoints_in(size)).damaged);
        buffer_free(&cut);
    }
}

static void a_tail_of_zeros_is_harmless(void **state) {
    (void)state;
    struct buffer padded = {0};
    buffer_append(&padded, history.bytes.data, history.ends[3] + 20);
    buffer_append(&padded, (char[4096]){0}, 4096);
    assert_false(assert_reads_as(&padded, 3).damaged);
    buffer_free(&padded);
}

static void a_changed_byte_never_gives_a_wrong_profile(void **state) {
    (void)state;
    for (size_t at = JOURNAL_HEADER_SIZE; at < history.bytes.size; at++) {
        size_t before = whole_checkpoints_in(at);
        history.bytes.data[at] ^= 0x10;
        bool is_damaged = assert_reads_as(&history.bytes, before).damaged;
        history.bytes.data[at] ^= 0x10;
        if (at == history.ends[before + 1] - 1)
            assert_int_equal(is_damaged, before + 1 < CHECKPOINTS);
    }
}

static void a_checkpoint_holds_only_what_is_new(void **state) {
    (void)state;
    struct profile *profile = profile_at(SECOND, 1);
    for (int i = 0; i < 1000; i++) {
        char stack[32];
        snprintf(stack, sizeof stack, "main;method%d", i);
        add_samples(profile, stack, 1);
    }
    struct journal_encoder encoder = {0};
    struct buffer bytes = {0};
    assert_true(journal_encode(&encoder, profile, &bytes));
    size_t first_size = bytes.size;
    assert_false(journal_encode(&encoder, profile, &bytes));
    profile_intern_name(profile, "not yet in a stack");
    assert_true(journal_encode(&encoder, profile, &bytes));
    profile_clear_counts(profile);
    assert_in_range(bytes.size - first_size, 1, 500);

    add_samples(profile, "main;method7", 3);
    assert_true(journal_encode(&encoder, profile, &bytes));
    struct profile *decoded = journal_decode(bytes.data, bytes.size, NULL, NULL);
    assert_stacks(decoded, "main;method7 3\n");

    /* As the live profile does at every checkpoint. */
    profile_clear_counts(profile);
    add_samples(profile, "main;method7", 3);
    assert_false(journal_encode(&encoder, profile, &bytes));
    profile_destroy(decoded);
    profile_destroy(profile);
    journal_encoder_reset(&encoder);
    buffer_free(&bytes);
}

static void version_1_still_reads(void **state) {
    (void)state;
    int file = open(FIXTURES "/journal-v1.journal", O_RDONLY);
    struct journal_summary summary;
    struct profile *profile = journal_read(file, &summary, NULL);
    assert_stacks(profile, "Shop.main 2\nShop.main;Shop.café 300\nShop.main;memcpy 5\n"
                           "[incomplete:out_of_memory] 1\n");
    assert_int_equal(summary.checkpoints, 2);
    const struct metadata *metadata = profile_metadata(profile);
    assert_string_equal(metadata->instance, "9f3c61d07a5be284");
    assert_int_equal(metadata->end - metadata->start, SECOND);
    assert_int_equal(metadata->samples, 308);
    assert_int_equal(metadata->recovered, 1);
    const struct profile_frame *frame = &profile_frames(profile)[2];
    assert_string_equal(profile_text(profile, frame->file), "Shop.java");
    assert_int_equal(frame->line, 300);
    assert_int_equal(frame->kind, KIND_COMPILED);
    profile_destroy(profile);
    close(file);
}

static void assert_refused(const void *bytes, size_t size, const char *cause) {
    struct error error;
    assert_null(journal_decode(bytes, size, NULL, &error));
    assert_non_null(strstr(error.text, cause));
}

static void assert_malformed(const unsigned char *payload, uint32_t size) {
    struct buffer bytes = {0};
    buffer_append(&bytes, history.bytes.data, JOURNAL_HEADER_SIZE);
    buffer_append(&bytes, (uint32_t[]){size, record_checksum(payload, size)}, RECORD_HEADER_SIZE);
    buffer_append(&bytes, payload, size);
    assert_refused(bytes.data, bytes.size, "checkpoint 1 of the journal is malformed");
    buffer_free(&bytes);
}

static void what_is_no_journal_of_ours_is_refused_with_the_cause(void **state) {
    (void)state;
    assert_refused("main;work 1\n", 12, "not a journal");
    assert_refused(JOURNAL_MAGIC "\2\0\0\0", JOURNAL_HEADER_SIZE, "version 2");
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
    (void)context;
    struct error error;
    struct profile *profile = journal_decode(history.bytes.data, history.bytes.size, NULL, &error);
    if (!profile) {
        assert_non_null(strstr(error.text, "memory"));
        return;
    }
    struct journal_encoder encoder = {0};
    struct buffer bytes = {0};
    journal_encode(&encoder, profile, &bytes);
    stop_failing_allocations();
    if (!bytes.failed) {
        struct profile *again = journal_decode(bytes.data, bytes.size, NULL, NULL);
        assert_stacks(again, history.stacks[CHECKPOINTS]);
        profile_destroy(again);
    }
    journal_encoder_reset(&encoder);
    buffer_free(&bytes);
    profile_destroy(profile);
}

static void a_failed_allocation_gives_an_error_or_the_whole_profile(void **state) {
    (void)state;
    assert_true(fail_each_allocation(decode_and_encode, NULL) > 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_journal_cut_at_any_byte_reads_as_its_last_whole_checkpoint),
        cmocka_unit_test(a_tail_of_zeros_is_harmless),
        cmocka_unit_test(a_changed_byte_never_gives_a_wrong_profile),
        cmocka_unit_test(a_checkpoint_holds_only_what_is_new),
        cmocka_unit_test(version_1_still_reads),
        cmocka_unit_test(what_is_no_journal_of_ours_is_refused_with_the_cause),
        cmocka_unit_test(a_failed_allocation_gives_an_error_or_the_whole_profile),
    };
    return cmocka_run_group_tests(tests, record_history, NULL);
}
