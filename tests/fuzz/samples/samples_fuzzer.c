#include "output/reader.h"
#include "output/samples/fold.h"
#include "output/samples/record.h"
#include "output/samples/samples_file.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static uint64_t total_of(const struct sample_log *log) {
    struct log_tables tables = sample_log_tables(log);
    uint64_t total = 0;
    for (unsigned event = 0; event < tables.event_count; event++) {
        struct profile *profile = profile_create();
        bool is_odd = event % 2;
        struct fold fold = {.event = event, .spelling = {!is_odd, !is_odd, !is_odd, is_odd}};
        REQUIRE(fold_into(profile, log, &fold));
        total += profile_total(profile);
        profile_destroy(profile);
    }
    return total;
}

static bool compare(void *total, struct sample_log *log, struct error *error) {
    (void)error;
    REQUIRE(total_of(log) == *(uint64_t *)total);
    sample_log_destroy(log);
    return true;
}

static struct reading reading_of(const void *bytes, size_t size) {
    return (struct reading){.name = "input", .descriptor = -1, .bytes = bytes, .size = size};
}

static bool write_and_read_again(void *context, struct sample_log *log, struct error *error) {
    (void)context;
    struct buffer bytes = {0};
    struct sink sink = sink_to_buffer(&bytes);
    REQUIRE(samples_write(log, &sink));
    uint64_t total = total_of(log);
    struct reading reading = reading_of(bytes.data, bytes.size);
    reading.take_log = compare;
    reading.context = &total;
    REQUIRE(log_read(&reading, error));
    sample_log_destroy(log);
    buffer_free(&bytes);
    return true;
}

static void check(const void *bytes, size_t size) {
    struct error error = {""};
    struct reading reading = reading_of(bytes, size);
    reading.take_log = write_and_read_again;
    REQUIRE(log_read(&reading, &error) || error.text[0]);
}

static void append_record(struct buffer *file, enum record_type type, const void *bytes,
                          size_t size) {
    record_append(file, type, &(struct buffer){.data = (char *)bytes, .size = size}, PACK_NEVER);
}

/* Checksums and compression would stop nearly every mutation, so any other input is taken as the
 * two payloads, with a separator between them. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char separator[] = "<tables>";
    const uint8_t *middle = size > 0 ? memmem(data, size, separator, strlen(separator)) : NULL;
    if (samples_has_magic(data, size)) {
        check(data, size);
    } else if (middle) {
        const uint8_t *tables = middle + strlen(separator);
        struct buffer file = {0};
        preamble_append(&file, "\x89SMPL\r\n\x1a", 1);
        append_record(&file, RECORD_DESCRIPTION, data, (size_t)(middle - data));
        append_record(&file, RECORD_TABLES, tables, (size_t)(data + size - tables));
        check(file.data, file.size);
        buffer_free(&file);
    }
    return 0;
}
