#include "output/reader.h"

#include "output/collapsed_parser.h"
#include "output/input_stream.h"
#include "output/pprof.h"
#include "output/window/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* Real profiles of deep recursion compress as well as a bomb does, so the ratio alone refuses
 * nothing: a bomb also repeats itself, or builds a tree out of all proportion to its size. */
enum {
    SUSPECT_RATIO = 100,
    MAX_WASTE = 256 << 20,
    FREE_NODES = 16 << 20,
    NODES_PER_BYTE = 32,
    MAX_BINARY_SIZE = 256 << 20,
};

struct reader {
    const struct reading *reading;
    struct input_stream *stream;
    const char *piece;
    size_t piece_size;
    struct tally tally;
    uint32_t known_nodes;
    uint64_t earlier_waste;
    uint64_t bad_line; /* 0 if the error is not about one */
    bool is_damaged_journal;
    struct error error;
    struct metadata metadata;
};

static bool next_piece(struct reader *reader) {
    const struct reading *reading = reader->reading;
    if (reading->progress)
        reading->progress(reading->context, input_stream_packed_size(reader->stream));
    return input_stream_next(reader->stream, &reader->piece, &reader->piece_size, &reader->error);
}

static bool check_expansion(struct reader *reader, uint64_t waste) {
    uint64_t packed = input_stream_packed_size(reader->stream);
    uint64_t unpacked = input_stream_unpacked_size(reader->stream);
    uint64_t nodes = profile_node_count(reader->tally.profile) - reader->known_nodes;
    if ((reader->earlier_waste + waste > MAX_WASTE && unpacked > packed * SUSPECT_RATIO) ||
        nodes > FREE_NODES + packed * NODES_PER_BYTE)
        return fail(&reader->error,
                    "it expands %" PRIu64 " times, past the limit that guards against gzip bombs; "
                    "if it is genuine, pipe it through zcat",
                    unpacked / larger(packed, 1));
    return true;
}

static bool read_collapsed(struct reader *reader) {
    struct collapsed_parser *parser =
        collapsed_parser_create(&reader->tally, reader->piece, reader->piece_size);
    if (!parser)
        return fail(&reader->error, "out of memory");
    bool is_parsed = true;
    bool is_read = true;
    while (is_parsed && is_read && reader->piece_size > 0) {
        is_parsed =
            collapsed_parser_feed(parser, reader->piece, reader->piece_size, &reader->error);
        is_read = !is_parsed ||
                  (check_expansion(reader, collapsed_parser_waste(parser)) && next_piece(reader));
    }
    if (is_parsed && is_read)
        is_parsed = collapsed_parser_finish(parser, &reader->error);
    reader->bad_line = is_parsed ? 0 : collapsed_parser_line(parser);
    reader->earlier_waste += collapsed_parser_waste(parser);
    collapsed_parser_destroy(parser);
    return is_parsed && is_read;
}

static bool read_whole(struct reader *reader, struct buffer *whole) {
    while (reader->piece_size > 0) {
        buffer_append(whole, reader->piece, reader->piece_size);
        if (whole->failed)
            return fail(&reader->error, "out of memory");
        if (whole->size > MAX_BINARY_SIZE)
            return fail(&reader->error, "it is larger than the limit of %d MiB",
                        MAX_BINARY_SIZE >> 20);
        if (!next_piece(reader))
            return false;
    }
    return true;
}

static bool decode_journal(struct reader *reader, const struct buffer *whole) {
    struct journal_summary summary;
    struct profile *journal = journal_decode(whole->data, whole->size, &summary, &reader->error);
    if (!journal)
        return false;
    if (summary.checkpoints > 0)
        reader->metadata = *profile_metadata(journal);
    reader->is_damaged_journal = summary.damaged;
    bool is_good = tally_add_profile(&reader->tally, journal, &reader->error);
    profile_destroy(journal);
    return is_good;
}

static bool decode_pprof(struct reader *reader, const struct buffer *whole) {
    return pprof_decode(whole->data, whole->size, &reader->tally, &reader->metadata,
                        &reader->error);
}

static bool read_binary(struct reader *reader,
                        bool (*decode)(struct reader *reader, const struct buffer *whole)) {
    struct buffer whole = {0};
    bool is_good = read_whole(reader, &whole) && decode(reader, &whole);
    buffer_free(&whole);
    return is_good;
}

/* What people hand over by mistake. */
static const char *describe_foreign_format(const char *head, size_t size) {
    static const struct {
        const char *magic;
        size_t size;
        const char *description;
    } formats[] = {
        {"\x1f\x8b", 2, "it is gzipped twice; unpack it once"},
        {"PK\3\4", 4, "it is a zip archive; unpack it first"},
        {"\x28\xb5\x2f\xfd", 4, "it is compressed with zstd; unpack it first"},
        {"\3757zXZ", 5, "it is compressed with xz; unpack it first"},
        {"BZh91AY", 7, "it is compressed with bzip2; unpack it first"},
        {"FLR\0", 4, "it is a JFR recording; convert it to collapsed stacks first"},
        {"PERFILE2", 8, "it is perf's own data; convert it with stackcollapse-perf.pl first"},
        {"<!DOCTYPE", 9, "it is a web page; give the profile that it was made from"},
        {"<!doctype", 9, "it is a web page; give the profile that it was made from"},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (size >= formats[i].size && memcmp(head, formats[i].magic, formats[i].size) == 0)
            return formats[i].description;
    return NULL;
}

/* A first frame may begin like one of those formats. */
static bool starts_with_stack(const char *head, size_t size) {
    const char *end = memchr(head, '\n', size);
    const char *count = end;
    while (count && count > head && count[-1] >= '0' && count[-1] <= '9')
        count--;
    return count != end && count > head && count[-1] == ' ' &&
           !memchr(head, '\0', (size_t)(end - head));
}

static bool read_stacks(struct reader *reader) {
    tally_clear(&reader->tally);
    if (!next_piece(reader))
        return false;
    const char *foreign = describe_foreign_format(reader->piece, reader->piece_size);
    if (foreign && !starts_with_stack(reader->piece, reader->piece_size))
        return fail(&reader->error, "%s", foreign);
    if (journal_has_magic(reader->piece, reader->piece_size))
        return read_binary(reader, decode_journal);
    if (pprof_is_likely(reader->piece, reader->piece_size))
        return read_binary(reader, decode_pprof);
    return read_collapsed(reader);
}

static bool read_parts(struct reader *reader) {
    const struct reading *reading = reader->reading;
    do {
        if (!input_stream_begin_part(reader->stream, &reader->metadata, &reader->error))
            return false;
        if (reading->wants && !reading->wants(reading->context, &reader->metadata))
            return true;
        if (!read_stacks(reader))
            return false;
        struct profile_part part = {&reader->metadata, reader->tally.counts, reader->tally.count};
        if (!reading->take(reading->context, &part, &reader->error))
            return false;
        if (reader->is_damaged_journal)
            return fail(&reader->error, "the journal is damaged; only what precedes that was read");
    } while (input_stream_has_more_parts(reader->stream));
    return true;
}

bool profile_read_parts(const struct reading *reading, struct error *error) {
    struct reader reader = {.reading = reading,
                            .stream = input_stream_create(reading),
                            .tally = {.profile = reading->profile},
                            .known_nodes = profile_node_count(reading->profile)};
    bool is_good = reader.stream ? read_parts(&reader) : fail(&reader.error, "out of memory");
    input_stream_destroy(reader.stream);
    tally_free(&reader.tally);
    if (!is_good && reader.bad_line)
        return fail(error, "%s:%" PRIu64 ": %s", reading->name, reader.bad_line, reader.error.text);
    return is_good || fail(error, "%s: %s", reading->name, reader.error.text);
}

struct plain_sum {
    struct profile *profile;
    bool has_part;
};

static bool add_part(void *context, const struct profile_part *part, struct error *error) {
    struct plain_sum *sum = context;
    struct metadata *metadata = profile_metadata(sum->profile);
    if (!sum->has_part) {
        *metadata = *part->metadata;
    } else if (strcmp(metadata->event, part->metadata->event) != 0 ||
               metadata->unit != part->metadata->unit ||
               metadata->interval != part->metadata->interval) {
        return fail(error, "it holds profiles of different events or intervals");
    } else {
        struct metadata first = *metadata;
        metadata->merged = 0;
        metadata_merge(metadata, &first);
        metadata_merge(metadata, part->metadata);
    }
    sum->has_part = true;
    for (size_t i = 0; i < part->count; i++)
        profile_add(sum->profile, part->counts[i].node, part->counts[i].count);
    return true;
}

static bool read_plainly(struct reading reading, struct error *error) {
    struct plain_sum sum = {.profile = reading.profile};
    reading.take = add_part;
    reading.context = &sum;
    return profile_read_parts(&reading, error);
}

bool profile_read(struct profile *profile, int descriptor, const char *name, struct error *error) {
    return read_plainly(
        (struct reading){.profile = profile, .name = name, .descriptor = descriptor}, error);
}

bool profile_read_bytes(struct profile *profile, const void *bytes, size_t size, const char *name,
                        struct error *error) {
    return read_plainly(
        (struct reading){
            .profile = profile, .name = name, .descriptor = -1, .bytes = bytes, .size = size},
        error);
}

bool profile_read_file(struct profile *profile, const char *path, struct error *error) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return fail(error, "%s: %s", path, strerror(errno));
    bool is_good = profile_read(profile, descriptor, path, error);
    close(descriptor);
    return is_good;
}
