#include "output/samples/record.h"
#include "output/window/journal.h"
#include "output/window/name.h"
#include "tests/fuzz/fuzz.h"

#include <endian.h>
#include <string.h>
#include <zlib.h>

static void check_journal(const void *bytes, size_t size) {
    struct error error = {""};
    struct journal_summary summary;
    struct sample_log *log = journal_decode(bytes, size, &summary, &error);
    REQUIRE(log || error.text[0]);
    if (!log)
        return;
    struct log_encoder encoder = {0};
    struct buffer encoded = {0};
    journal_append_checkpoint(&encoder, log, true, &encoded);
    struct sample_log *again = journal_decode(encoded.data, encoded.size, &summary, NULL);
    REQUIRE(again && sample_log_tables(again).row_count == sample_log_tables(log).row_count);
    REQUIRE(profile_node_count(sample_log_stacks(again)) ==
            profile_node_count(sample_log_stacks(log)));
    sample_log_destroy(again);
    sample_log_destroy(log);
    encoder_reset(&encoder);
    buffer_free(&encoded);
}

static void put_checksum(char *at, const void *bytes, size_t size) {
    memcpy(at, &(uint32_t){htole32(crc32_z(0, bytes, size))}, sizeof(uint32_t));
}

/* Otherwise nearly every mutation would end at a checksum. */
static void repair_checksums(char *bytes, size_t size) {
    bool is_old = size > MAGIC_SIZE && bytes[MAGIC_SIZE] == 1;
    size_t header_size = is_old ? 8 : RECORD_HEADER_SIZE;
    for (size_t at = PREAMBLE_SIZE, body_size; at + header_size <= size;
         at += header_size + body_size) {
        char *size_field = bytes + at + !is_old;
        if ((body_size = word_at(size_field)) > size - at - header_size)
            return;
        put_checksum(size_field + 4, bytes + at + header_size, body_size);
        if (!is_old)
            put_checksum(size_field + 8, bytes + at, header_size - 4);
    }
}

static void check_name(const char *name) {
    struct window_id id;
    enum window_file file;
    if (window_name_parse(name, &id, &file))
        REQUIRE(strcmp(window_name(&id, file).text, name) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_journal(data, size);
    struct buffer copy = {0};
    buffer_append(&copy, data, size);
    check_name(copy.data);
    repair_checksums(copy.data, size);
    check_journal(copy.data, size);
    buffer_free(&copy);
    return 0;
}
