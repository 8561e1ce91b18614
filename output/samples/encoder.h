/* Turns a log into the payloads of records: all of it for a file, or what is new for a journal.
 * A lack of memory shows in the buffer. Not signal-safe. */
#pragma once

#include "output/samples/sample_log.h"

enum description_flag {
    DESCRIBES_TIMES = 1,
    DESCRIBES_THREADS = 2,
    DESCRIBES_LINES = 4,
    DESCRIBES_ANNOTATE = 8,
    DESCRIBES_NO_NATIVE = 16,
};

enum {
    LONGEST_SHARED_PREFIX = 127 /* of a text and the one before it */
};

/* The spelling, the metadata and the events. */
void encode_description(const struct sample_log *log, struct buffer *bytes);
/* All else but the open rows, without what nothing refers to, in an order that compresses well. */
void encode_tables(const struct sample_log *log, struct buffer *bytes);

/* How much of each table that only grows. */
struct table_sizes {
    size_t texts, frames, nodes, threads, spans, rows, requests, readings;
};

/* What a journal holds so far. Zero-initialised is a journal that has not begun. */
struct log_encoder {
    struct table_sizes sizes;
    size_t event_count;
    uint64_t thinnings;
    struct buffer description;
    /* Of the tables whose items change. */
    struct buffer weights, open_rows, duration_counts;
};

static inline bool encoder_has_begun(const struct log_encoder *encoder) {
    return encoder->sizes.nodes > 0;
}

/* Starts from the log's description, which is then in `encoder->description`. */
void encoder_begin(struct log_encoder *encoder, const struct sample_log *log);
/* False if the log has been thinned or replaced, so that its journal must begin again. */
bool encoder_can_extend(const struct log_encoder *encoder, const struct sample_log *log);
/* Appends what has changed, and returns whether that is more than metadata and readings. If it is
 * not, and no checkpoint `is_due` anyway, the bytes must be discarded. */
bool encode_changes(struct log_encoder *encoder, const struct sample_log *log, bool is_due,
                    struct buffer *bytes);
size_t encoder_memory(const struct log_encoder *encoder);
void encoder_reset(struct log_encoder *encoder);
