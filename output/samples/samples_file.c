#include "output/samples/samples_file.h"

#include "output/samples/decoder.h"
#include "output/samples/encoder.h"
#include "output/samples/record.h"

#include <errno.h>
#include <string.h>

#define SAMPLES_MAGIC "\x89SMPL\r\n\x1a"

enum {
    SAMPLES_VERSION = 1
};

bool samples_write(const struct sample_log *log, struct sink *sink) {
    struct buffer bytes = {0}, payload = {0};
    preamble_append(&bytes, SAMPLES_MAGIC, SAMPLES_VERSION);
    encode_description(log, &payload);
    record_append(&bytes, RECORD_DESCRIPTION, &payload, PACK_NEVER);
    buffer_truncate(&payload, 0);
    encode_tables(log, &payload);
    record_append(&bytes, RECORD_TABLES, &payload, PACK_WELL);
    if (bytes.failed)
        sink_fail(sink, payload.size > LARGEST_PAYLOAD ? EFBIG : ENOMEM);
    buffer_free(&payload);
    sink_write(sink, bytes.data, bytes.size);
    buffer_free(&bytes);
    return !sink->failure;
}

bool samples_has_magic(const void *bytes, size_t size) {
    return size >= MAGIC_SIZE && memcmp(bytes, SAMPLES_MAGIC, MAGIC_SIZE) == 0;
}

/* One log that is being read. */
struct attempt {
    struct samples_reader *reader;
    struct log_decoder decoder;
    struct buffer stored, unpacked;
    struct error *error;
};

static bool refill(struct samples_reader *reader, struct error *error) {
    return reader->piece_size > 0 ||
           input_stream_next(reader->stream, &reader->piece, &reader->piece_size, error);
}

/* Into `stored`, unless they are to be skipped. */
static bool take_bytes(struct attempt *attempt, size_t size, bool skips) {
    struct samples_reader *reader = attempt->reader;
    buffer_truncate(&attempt->stored, 0);
    while (size > 0) {
        if (!refill(reader, attempt->error))
            return false;
        size_t taken = smaller(size, reader->piece_size);
        if (taken == 0)
            return fail(attempt->error, "it is cut short");
        buffer_append(&attempt->stored, reader->piece, skips ? 0 : taken);
        reader->piece += taken;
        reader->piece_size -= taken;
        size -= taken;
    }
    return !attempt->stored.failed || fail(attempt->error, "out of memory");
}

static bool read_preamble(struct attempt *attempt) {
    if (!take_bytes(attempt, PREAMBLE_SIZE, false))
        return false;
    if (!samples_has_magic(attempt->stored.data, PREAMBLE_SIZE))
        return fail(attempt->error, "something else follows the samples");
    uint32_t version = word_at(attempt->stored.data + MAGIC_SIZE);
    return version == SAMPLES_VERSION ||
           fail(attempt->error, "it is in format version %u; upgrade sampler to read it", version);
}

static bool read_record(struct attempt *attempt, struct record_header *header, bool skips) {
    if (!take_bytes(attempt, RECORD_HEADER_SIZE, false))
        return false;
    if (!record_read_header(attempt->stored.data, header))
        return fail(attempt->error, "it is damaged: a record's header fails its checksum");
    if (header->size > 2 * LARGEST_PAYLOAD)
        return fail(attempt->error, "it has a record above the limit of %d MiB",
                    LARGEST_PAYLOAD >> 20);
    return take_bytes(attempt, header->size, skips) &&
           (skips || record_is_intact(header, attempt->stored.data) ||
            fail(attempt->error, "it is damaged: a record fails its checksum"));
}

static bool decode_record(struct attempt *attempt, const struct record_header *header) {
    struct byte_cursor payload = record_payload(header, attempt->stored.data, &attempt->unpacked);
    attempt->decoder.is_out_of_memory |= attempt->unpacked.failed;
    if (header->type == RECORD_DESCRIPTION)
        return decode_description(&attempt->decoder, payload, attempt->error);
    return header->type != RECORD_TABLES ||
           decode_tables(&attempt->decoder, payload, attempt->error);
}

static bool read_log(struct attempt *attempt, struct sample_log **log) {
    const struct samples_reader *reader = attempt->reader;
    struct record_header header = {0};
    bool skips = false;
    if (!read_preamble(attempt))
        return false;
    while (header.type != RECORD_TABLES) {
        if (!read_record(attempt, &header, skips) || (!skips && !decode_record(attempt, &header)))
            return false;
        if (!skips && header.type == RECORD_DESCRIPTION && reader->wants)
            skips = !reader->wants(reader->context,
                                   profile_metadata(sample_log_stacks(attempt->decoder.log)));
    }
    return skips || (*log = decoder_finish(&attempt->decoder, attempt->error));
}

bool samples_read_next(struct samples_reader *reader, struct sample_log **log,
                       struct error *error) {
    bool is_good = true;
    for (*log = NULL;
         is_good && !*log && (is_good = refill(reader, error)) && reader->piece_size;) {
        struct attempt attempt = {.reader = reader, .error = error};
        is_good = read_log(&attempt, log);
        decoder_free(&attempt.decoder);
        buffer_free(&attempt.stored);
        buffer_free(&attempt.unpacked);
    }
    return is_good;
}
