#include "output/reader.h"

#include "output/collapsed_parser.h"
#include "output/foreign_formats.h"
#include "output/input_stream.h"
#include "output/pprof.h"
#include "output/samples/fold.h"
#include "output/samples/samples_file.h"
#include "output/window/journal.h"

#include <inttypes.h>
#include <string.h>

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
        collapsed_parser_create(&reader->tally, reader->reading->side);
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
    if (is_parsed && is_read)
        is_read = collapsed_parser_review(parser, &reader->metadata, &reader->error);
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

static bool take_part(struct reader *reader) {
    struct profile_part part = {&reader->metadata, reader->tally.counts, reader->tally.count};
    return reader->reading->take(reader->reading->context, &part, &reader->error);
}

static bool take_event(struct reader *reader, const struct sample_log *log, unsigned event) {
    const struct reading *reading = reader->reading;
    if (!fold_metadata(log, event, &reader->metadata))
        return fail(&reader->error, "out of memory");
    if (reading->wants && !reading->wants(reading->context, &reader->metadata))
        return true;
    struct log_tables tables = sample_log_tables(log);
    struct speller *speller = speller_create(log, tables.spelling, reader->tally.profile);
    bool is_good = speller || fail(&reader->error, "out of memory");
    tally_clear(&reader->tally);
    for (size_t i = 0; is_good && i < tables.row_count; i++) {
        if (tables.rows[i].event != event)
            continue;
        uint32_t node = speller_place(speller, &tables.rows[i]);
        is_good = tally_add(&reader->tally, speller_has_failed(speller) ? PROFILE_NONE : node,
                            tables.rows[i].weight, &reader->error);
    }
    speller_destroy(speller);
    return is_good && take_part(reader);
}

/* Gives the log away, or else a part for each of its collapsed files. */
static bool take_log(struct reader *reader, struct sample_log *log) {
    const struct reading *reading = reader->reading;
    if (reading->take_log)
        return reading->take_log(reading->context, log, &reader->error);
    struct log_tables tables = sample_log_tables(log);
    int chosen = reading->event ? sample_log_find_event(log, reading->event) : -1;
    bool is_good = true;
    for (int event = 0; is_good && event < (int)tables.event_count; event++)
        if (chosen >= 0 ? event == chosen : !(tables.events[event].traits & TRAIT_DETAIL_ONLY))
            is_good = take_event(reader, log, (unsigned)event);
    sample_log_destroy(log);
    return is_good;
}

static bool take_tally(struct reader *reader) {
    if (!reader->reading->take_log)
        return take_part(reader);
    struct profile *profile = reader->tally.profile;
    for (size_t i = 0; i < reader->tally.count; i++)
        profile_add(profile, reader->tally.counts[i].node, reader->tally.counts[i].count);
    *profile_metadata(profile) = reader->metadata;
    struct sample_log *log = lift_profile(profile);
    profile_destroy(profile);
    reader->tally.profile = NULL;
    return log ? take_log(reader, log) : fail(&reader->error, "out of memory");
}

static bool read_samples(struct reader *reader) {
    const struct reading *reading = reader->reading;
    struct samples_reader samples = {reader->stream, reader->piece, reader->piece_size,
                                     reading->take_log ? reading->wants : NULL, reading->context};
    for (struct sample_log *log; samples_read_next(&samples, &log, &reader->error);) {
        if (!log)
            return true;
        if (!take_log(reader, log))
            return false;
        if (reading->progress)
            reading->progress(reading->context, input_stream_packed_size(reader->stream));
    }
    return false;
}

static bool decode_journal(struct reader *reader, const struct buffer *whole) {
    const struct reading *reading = reader->reading;
    struct journal_summary summary;
    struct sample_log *log = journal_decode(whole->data, whole->size, &summary, &reader->error);
    if (!log)
        return false;
    bool is_good = true;
    if (summary.checkpoints > 0 &&
        (!reading->take_log || !reading->wants ||
         reading->wants(reading->context, profile_metadata(sample_log_stacks(log)))))
        is_good = take_log(reader, log);
    else
        sample_log_destroy(log);
    return is_good && (!summary.damaged || fail(&reader->error, JOURNAL_IS_DAMAGED));
}

static bool decode_pprof(struct reader *reader, const struct buffer *whole) {
    struct pprof_result result = {&reader->tally, &reader->metadata,
                                  reader->reading->offered_events};
    return pprof_decode(whole->data, whole->size, reader->reading->event, result, &reader->error) &&
           take_tally(reader);
}

static bool read_binary(struct reader *reader,
                        bool (*decode)(struct reader *reader, const struct buffer *whole)) {
    struct buffer whole = {0};
    bool is_good = read_whole(reader, &whole) && decode(reader, &whole);
    buffer_free(&whole);
    return is_good;
}

static bool read_stacks(struct reader *reader) {
    tally_clear(&reader->tally);
    if (!next_piece(reader))
        return false;
    const char *advice = foreign_format_advice(reader->piece, reader->piece_size);
    if (advice)
        return fail(&reader->error, "%s", advice);
    bool is_pprof = pprof_is_likely(reader->piece, reader->piece_size);
    bool is_journal = journal_has_magic(reader->piece, reader->piece_size);
    bool is_samples = samples_has_magic(reader->piece, reader->piece_size);
    if (reader->reading->side != SIDE_NONE && (is_pprof || is_journal || is_samples))
        return fail(&reader->error, NOT_A_DIFFERENCE);
    if (is_samples)
        return read_samples(reader);
    if (is_journal)
        return read_binary(reader, decode_journal);
    if (!reader->tally.profile && !(reader->tally.profile = profile_create()))
        return fail(&reader->error, "out of memory");
    if (is_pprof)
        return read_binary(reader, decode_pprof);
    return read_collapsed(reader) && take_tally(reader);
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
    } while (input_stream_has_more_parts(reader->stream));
    return true;
}

/* Without a `profile`, each part gets one of its own. */
static bool read_input(const struct reading *reading, struct profile *profile,
                       struct error *error) {
    struct reader reader = {.reading = reading,
                            .stream = input_stream_create(reading),
                            .tally = {.profile = profile},
                            .known_nodes = profile ? profile_node_count(profile) : 0};
    bool is_good = reader.stream ? read_parts(&reader) : fail(&reader.error, "out of memory");
    input_stream_destroy(reader.stream);
    if (!profile)
        profile_destroy(reader.tally.profile);
    tally_free(&reader.tally);
    if (!is_good && reader.bad_line)
        return fail(error, "%s:%" PRIu64 ": %s", reading->name, reader.bad_line, reader.error.text);
    return is_good || fail(error, "%s: %s", reading->name, reader.error.text);
}

bool profile_read_parts(const struct reading *reading, struct error *error) {
    return read_input(reading, reading->profile, error);
}

bool log_read(const struct reading *reading, struct error *error) {
    return read_input(reading, NULL, error);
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
