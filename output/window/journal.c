#include "output/window/journal.h"

#include "output/samples/decoder.h"
#include "output/samples/fold.h"
#include "output/samples/record.h"
#include "output/window/journal_v1.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define JOURNAL_MAGIC "\x89SJRN\r\n\x1a"

enum {
    JOURNAL_VERSION = 2,
    LARGEST_JOURNAL = 1 << 30,
    /* Many rows pack to a small part of their size. A second's new stacks do not repay the time. */
    ROWS_WORTH_PACKING = 500,
    BYTES_WORTH_PACKING = 32 << 10,
    /* The ids of spans are random, and hardly pack. */
    TIMES_AS_MUCH_WITH_SPANS = 4,
};

bool journal_append_checkpoint(struct log_encoder *encoder, const struct sample_log *log,
                               bool is_due, struct buffer *bytes) {
    bool begins = !encoder_can_extend(encoder, log);
    if (begins) {
        encoder_begin(encoder, log);
        preamble_append(bytes, JOURNAL_MAGIC, JOURNAL_VERSION);
        record_append(bytes, RECORD_DESCRIPTION, &encoder->description, PACK_NEVER);
    }
    struct buffer changes = {0};
    is_due |= begins;
    struct log_tables tables = sample_log_tables(log);
    size_t new_rows = tables.row_count - encoder->sizes.rows;
    size_t scale = tables.span_count > encoder->sizes.spans ? TIMES_AS_MUCH_WITH_SPANS : 1;
    if (encode_changes(encoder, log, is_due, &changes) || is_due || changes.failed) {
        bool packs =
            new_rows >= scale * ROWS_WORTH_PACKING || changes.size >= scale * BYTES_WORTH_PACKING;
        record_append(bytes, RECORD_CHECKPOINT, &changes, packs ? PACK_QUICKLY : PACK_NEVER);
    }
    buffer_free(&changes);
    if (bytes->failed)
        encoder_reset(encoder);
    return begins;
}

void journal_append_seal(const char *event, struct buffer *bytes) {
    struct buffer name = {0};
    buffer_append_text(&name, event);
    record_append(bytes, RECORD_SEAL, &name, PACK_NEVER);
    buffer_free(&name);
}

bool journal_has_magic(const void *bytes, size_t size) {
    return size >= MAGIC_SIZE && memcmp(bytes, JOURNAL_MAGIC, MAGIC_SIZE) == 0;
}

/* The body of the next record, or NULL at the end of what can be used. A record is torn if its
 * bytes run out, or turn to zeros that last to the end of the file; all else is damage. */
static const unsigned char *take_record(struct byte_cursor *file, struct record_header *header,
                                        struct journal_summary *summary) {
    const unsigned char *start = byte_cursor_take(file, RECORD_HEADER_SIZE);
    if (!start)
        return NULL;
    if (record_read_header(start, header)) {
        const unsigned char *body = byte_cursor_take(file, header->size);
        if (!body || record_is_intact(header, body))
            return body;
    }
    summary->damaged = !is_all_zero(file->at - 1, file->left + 1);
    return NULL;
}

static void note_seal(const struct sample_log *log, struct byte_cursor name,
                      struct journal_summary *summary) {
    struct log_tables tables = sample_log_tables(log);
    summary->is_all_sealed |= name.left == 0;
    for (size_t i = 0; name.left > 0 && i < tables.event_count; i++) {
        const char *event = tables.events[i].metadata.event;
        if (strlen(event) == name.left && memcmp(event, name.at, name.left) == 0)
            summary->sealed_events |= UINT32_C(1) << i;
    }
}

static bool decode_records(struct log_decoder *decoder, struct byte_cursor file,
                           struct journal_summary *summary, struct error *error) {
    struct buffer unpacked = {0};
    struct record_header header;
    bool is_good = true;
    for (const void *body; is_good && (body = take_record(&file, &header, summary));) {
        struct byte_cursor payload = record_payload(&header, body, &unpacked);
        decoder->is_out_of_memory |= unpacked.failed;
        if (header.type == RECORD_DESCRIPTION)
            is_good = decode_description(decoder, payload, error);
        else if (header.type == RECORD_CHECKPOINT)
            summary->checkpoints += is_good = decode_changes(decoder, payload, error);
        else if (header.type == RECORD_SEAL && decoder->log)
            note_seal(decoder->log, payload, summary);
    }
    buffer_free(&unpacked);
    return is_good;
}

static struct sample_log *unless_null(struct sample_log *log, struct error *error) {
    if (!log)
        fail(error, "out of memory");
    return log;
}

static struct sample_log *decode_version_2(struct byte_cursor file, struct journal_summary *summary,
                                           struct error *error) {
    struct log_decoder decoder = {0};
    struct sample_log *log = NULL;
    if (decode_records(&decoder, file, summary, error))
        log = decoder.log ? decoder_finish(&decoder, error)
                          : unless_null(sample_log_create(false, (struct spelling){0}), error);
    decoder_free(&decoder);
    return log;
}

static struct sample_log *decode_version_1(struct byte_cursor file, struct journal_summary *summary,
                                           struct error *error) {
    struct profile *profile = journal_v1_decode(file, summary, error);
    struct sample_log *log = profile ? unless_null(lift_profile(profile), error) : NULL;
    profile_destroy(profile);
    return log;
}

struct sample_log *journal_decode(const void *bytes, size_t size, struct journal_summary *summary,
                                  struct error *error) {
    *summary = (struct journal_summary){0};
    /* The preamble may be torn like any other part. */
    if (size > 0 && memcmp(bytes, JOURNAL_MAGIC, smaller(size, MAGIC_SIZE)) != 0) {
        fail(error, "it is not a journal");
        return NULL;
    }
    struct byte_cursor file = {.at = bytes, .left = size};
    const unsigned char *preamble = byte_cursor_take(&file, PREAMBLE_SIZE);
    uint32_t version = preamble ? word_at(preamble + MAGIC_SIZE) : JOURNAL_VERSION;
    if (version != 1 && version != JOURNAL_VERSION) {
        fail(error, "it is a journal of version %u, which needs a newer sampler", version);
        return NULL;
    }
    struct sample_log *log = version == 1 ? decode_version_1(file, summary, error)
                                          : decode_version_2(file, summary, error);
    struct metadata *metadata = log ? profile_metadata(sample_log_stacks(log)) : NULL;
    if (log && summary->checkpoints > 0)
        metadata->recovered = 1;
    if (log && summary->damaged)
        metadata_set(metadata, "notice.damaged_journal",
                     "the window's journal was damaged, and only its first part could be read");
    return log;
}

/* Brings `bytes` up to the file's first `size`, or to all that it has. */
static bool read_up_to(int file, size_t size, struct buffer *bytes, struct error *error) {
    if (!buffer_reserve(bytes, size - bytes->size))
        return fail(error, "out of memory");
    for (ssize_t got = 1; got > 0 && bytes->size < size; bytes->size += (size_t)got) {
        got = TEMP_FAILURE_RETRY(
            pread(file, bytes->data + bytes->size, size - bytes->size, (off_t)bytes->size));
        if (got < 0)
            return fail(error, "%s", strerror(errno));
    }
    return true;
}

struct sample_log *journal_read(int file, struct journal_summary *summary, struct error *error) {
    struct stat status;
    struct buffer bytes = {0};
    struct sample_log *log = NULL;
    if (fstat(file, &status) != 0)
        fail(error, "%s", strerror(errno));
    else if (status.st_size > LARGEST_JOURNAL)
        fail(error, "a journal is at most %d MiB", LARGEST_JOURNAL >> 20);
    else if (read_up_to(file, (size_t)status.st_size, &bytes, error))
        log = journal_decode(bytes.data, bytes.size, summary, error);
    buffer_free(&bytes);
    return log;
}

struct profile *journal_read_event(int file, const char *event, struct journal_summary *summary,
                                   struct error *error) {
    struct sample_log *log = journal_read(file, summary, error);
    if (!log)
        return NULL;
    /* In version 1 the file's name tells the event. */
    int index = sample_log_tables(log).event_count == 1 ? 0 : sample_log_find_event(log, event);
    struct profile *profile = index >= 0 ? fold_event(log, (unsigned)index) : profile_create();
    sample_log_destroy(log);
    if (!profile)
        fail(error, "out of memory");
    return profile;
}

struct sample_log *journal_read_description(int file) {
    const size_t start = PREAMBLE_SIZE + RECORD_HEADER_SIZE;
    struct buffer bytes = {0};
    struct record_header header;
    struct journal_summary summary;
    struct sample_log *log = NULL;
    if (read_up_to(file, start, &bytes, NULL) && bytes.size == start &&
        record_read_header(bytes.data + PREAMBLE_SIZE, &header) &&
        header.size <= (LOG_MOST_EVENTS + 1) * UINT16_MAX &&
        read_up_to(file, start + header.size, &bytes, NULL))
        log = journal_decode(bytes.data, bytes.size, &summary, NULL);
    buffer_free(&bytes);
    return log;
}
