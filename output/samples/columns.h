/* Stores an array of structs column by column, mostly as differences, which is what lets zlib
 * shrink it. One description of each table serves both ways. Not signal-safe. */
#pragma once

#include "output/samples/sample_log.h"
#include "support/varint.h"

/* The tables that a column can refer to. */
enum reference {
    REFERS_TO_NOTHING,
    REFERS_TO_TEXT,
    REFERS_TO_FRAME,
    REFERS_TO_NODE,
    REFERS_TO_THREAD,
    REFERS_TO_SPAN,
    REFERENCE_COUNT
};

/* Turns a log's ids into a file's, or back. In writing, one without `ids` changes none. */
struct id_map {
    uint32_t *ids;
    size_t count, capacity;
};

struct layout;
extern const struct layout frame_layout, thread_layout, span_layout, row_layout, request_layout,
    duration_count_layout, reading_layout;

/* Items `first` to `end` of an array, or those that these places in `order` name. */
struct selection {
    const void *items;
    const uint32_t *order;
    size_t first, end;
};

void columns_append(struct buffer *bytes, const struct layout *layout, struct selection selection,
                    const struct id_map maps[REFERENCE_COUNT]);
/* Replaces the content of `items`, and returns their number. That is 0 if the cursor or the buffer
 * has failed, as the cursor does for a reference that `maps` lack. */
size_t columns_read(struct byte_cursor *cursor, const struct layout *layout, struct buffer *items,
                    const struct id_map maps[REFERENCE_COUNT]);

/* The ids of requests follow their columns. Random ids are most of a busy service's file, so a
 * request refers to one of its spans where it can. */
void request_ids_append(struct buffer *bytes, struct selection requests, struct selection spans);
void request_ids_read(struct byte_cursor *cursor, struct log_request *requests, size_t count,
                      const struct log_span *spans, struct id_map span_ids);

/* Times are stored in microseconds, from 0 to this. */
#define LATEST_MICROSECOND ((uint64_t)INT64_MAX / 1000)
uint64_t end_in_microseconds(int64_t time, int64_t duration);

/* Small differences of either sign become small numbers. */
static inline uint64_t zigzag(uint64_t difference) {
    return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t number) {
    return number >> 1 ^ -(number & 1);
}
