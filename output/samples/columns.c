#include "output/samples/columns.h"

#include "support/hash.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum coding {
    PLAIN,
    DIFFERENCE, /* from the item before */
    RANDOM,     /* eight bytes, which no other coding would shorten */
    RANDOM_XOR, /* the same, but against the field before it, which it often equals */
    TIME,       /* a difference, in microseconds */
    DURATION,   /* in microseconds, from the time in the field before it */
    /* The same, but waits that continue all end with the window, so theirs is the difference of
     * those ends. */
    ROW_DURATION,
};

struct column {
    uint8_t offset, size;
    uint8_t coding;
    uint8_t reference;
};

struct layout {
    size_t item_size;
    struct column columns[12]; /* up to one without a size */
};

#define COLUMN(type, field, coding, reference)                                                     \
    {                                                                                              \
        offsetof(struct type, field), sizeof(((struct type *)0)->field), coding,                   \
            REFERS_TO_##reference                                                                  \
    }

const struct layout frame_layout = {sizeof(struct profile_frame),
                                    {COLUMN(profile_frame, name, DIFFERENCE, TEXT),
                                     COLUMN(profile_frame, file, DIFFERENCE, TEXT),
                                     COLUMN(profile_frame, line, DIFFERENCE, NOTHING),
                                     COLUMN(profile_frame, kind, PLAIN, NOTHING)}};

const struct layout thread_layout = {sizeof(struct log_thread),
                                     {COLUMN(log_thread, id, DIFFERENCE, NOTHING),
                                      COLUMN(log_thread, name, DIFFERENCE, TEXT),
                                      COLUMN(log_thread, is_virtual, PLAIN, NOTHING)}};

const struct layout span_layout = {
    sizeof(struct log_span),
    {COLUMN(log_span, trace.high, RANDOM, NOTHING), COLUMN(log_span, trace.low, RANDOM, NOTHING),
     COLUMN(log_span, id, RANDOM, NOTHING), COLUMN(log_span, request, RANDOM_XOR, NOTHING)}};

const struct layout row_layout = {
    sizeof(struct sample_row),
    {COLUMN(sample_row, event, PLAIN, NOTHING), COLUMN(sample_row, flags, PLAIN, NOTHING),
     COLUMN(sample_row, state, PLAIN, NOTHING), COLUMN(sample_row, time, TIME, NOTHING),
     COLUMN(sample_row, duration, ROW_DURATION, NOTHING),
     COLUMN(sample_row, weight, DIFFERENCE, NOTHING), COLUMN(sample_row, stack, PLAIN, NODE),
     COLUMN(sample_row, labels, PLAIN, NODE), COLUMN(sample_row, thread, DIFFERENCE, THREAD),
     COLUMN(sample_row, peer, PLAIN, THREAD), COLUMN(sample_row, span, DIFFERENCE, SPAN)}};

const struct layout request_layout = {sizeof(struct log_request),
                                      {COLUMN(log_request, start, TIME, NOTHING),
                                       COLUMN(log_request, duration, DURATION, NOTHING),
                                       COLUMN(log_request, name, PLAIN, TEXT)}};

const struct layout duration_count_layout = {
    sizeof(struct log_duration_count),
    {COLUMN(log_duration_count, name, PLAIN, TEXT),
     COLUMN(log_duration_count, bucket, DIFFERENCE, NOTHING),
     COLUMN(log_duration_count, count, PLAIN, NOTHING),
     COLUMN(log_duration_count, total_duration, PLAIN, NOTHING)}};

const struct layout reading_layout = {sizeof(struct process_reading),
                                      {COLUMN(process_reading, time, TIME, NOTHING),
                                       COLUMN(process_reading, span, DIFFERENCE, NOTHING),
                                       COLUMN(process_reading, cpu_time, DIFFERENCE, NOTHING),
                                       COLUMN(process_reading, throttled, DIFFERENCE, NOTHING),
                                       COLUMN(process_reading, resident, DIFFERENCE, NOTHING),
                                       COLUMN(process_reading, heap_used, DIFFERENCE, NOTHING)}};

static uint64_t load(const void *field, size_t size) {
    return size == 8   ? *(const uint64_t *)field
           : size == 4 ? *(const uint32_t *)field
                       : *(const uint8_t *)field;
}

/* False if the value does not fit. */
static bool store(void *field, size_t size, uint64_t value) {
    if (size == 8)
        *(uint64_t *)field = value;
    else if (size == 4)
        *(uint32_t *)field = (uint32_t)value;
    else
        *(uint8_t *)field = (uint8_t)value;
    return load(field, size) == value;
}

static uint64_t to_microseconds(int64_t time) {
    return time > 0 ? (uint64_t)time / 1000 : 0;
}

uint64_t end_in_microseconds(int64_t time, int64_t duration) {
    int64_t end;
    if (__builtin_add_overflow(time, duration > 0 ? duration : 0, &end))
        return LATEST_MICROSECOND;
    return to_microseconds(end);
}

static uint64_t field_before(const char *field) {
    return load(field - sizeof(uint64_t), sizeof(uint64_t));
}

static int64_t time_before(const char *duration) {
    return (int64_t)field_before(duration);
}

static void random_id_append(struct buffer *bytes, uint64_t id) {
    id = htole64(id);
    buffer_append(bytes, &id, sizeof id);
}

static uint64_t random_id_read(struct byte_cursor *cursor) {
    uint64_t id = 0;
    const unsigned char *bytes = byte_cursor_take(cursor, sizeof id);
    if (bytes)
        memcpy(&id, bytes, sizeof id);
    return le64toh(id);
}

static bool is_stored_as_end(const struct column *column, const void *item) {
    return column->coding == ROW_DURATION &&
           ((const struct sample_row *)item)->flags & ROW_CONTINUES;
}

static void append_value(struct buffer *bytes, const struct column *column, const char *item,
                         uint64_t value, uint64_t *previous) {
    if (column->coding == RANDOM || column->coding == RANDOM_XOR) {
        random_id_append(
            bytes, column->coding == RANDOM ? value : value ^ field_before(item + column->offset));
        return;
    }
    bool is_difference = column->coding == DIFFERENCE || column->coding == TIME;
    if (column->coding == TIME) {
        value = to_microseconds((int64_t)value);
    } else if (column->coding >= DURATION) {
        int64_t start = time_before(item + column->offset);
        is_difference = is_stored_as_end(column, item);
        value = end_in_microseconds(start, (int64_t)value) -
                (is_difference ? 0 : to_microseconds(start));
    }
    varint_append(bytes, is_difference ? zigzag(value - *previous) : value);
    *previous = is_difference ? value : *previous;
}

void columns_append(struct buffer *bytes, const struct layout *layout, struct selection selection,
                    const struct id_map maps[REFERENCE_COUNT]) {
    varint_append(bytes, selection.end - selection.first);
    for (const struct column *column = layout->columns; column->size; column++) {
        const uint32_t *ids = maps[column->reference].ids;
        uint64_t previous = 0;
        for (size_t i = selection.first; i < selection.end; i++) {
            const char *item = (const char *)selection.items +
                               (selection.order ? selection.order[i] : i) * layout->item_size;
            uint64_t value = load(item + column->offset, column->size);
            append_value(bytes, column, item, ids ? ids[value] : value, &previous);
        }
    }
}

/* Of a column that is more than a number. All of those have eight bytes. */
static uint64_t read_value(struct byte_cursor *cursor, const struct column *column,
                           const char *item, uint64_t *previous) {
    if (column->coding == RANDOM)
        return random_id_read(cursor);
    if (column->coding == RANDOM_XOR)
        return random_id_read(cursor) ^ field_before(item + column->offset);
    uint64_t value = varint_read(cursor);
    bool is_end = is_stored_as_end(column, item);
    if (column->coding == TIME || is_end)
        value = *previous += unzigzag(value);
    uint64_t start =
        column->coding == TIME ? 0 : to_microseconds(time_before(item + column->offset));
    value -= is_end ? start : 0;
    return value <= LATEST_MICROSECOND - start ? value * 1000 : byte_cursor_fail(cursor);
}

/* Most columns are small numbers. With `size` a constant, and a cursor that no store can alias,
 * this is a tight loop. */
static inline __attribute__((always_inline)) void read_numbers(struct byte_cursor *shared,
                                                               struct column column, size_t size,
                                                               struct id_map map, char *first,
                                                               const char *end, size_t stride) {
    struct byte_cursor cursor = *shared;
    uint64_t previous = 0;
    for (char *item = first; item < end; item += stride) {
        uint64_t value = varint_read(&cursor);
        if (column.coding == DIFFERENCE)
            value = previous += unzigzag(value);
        if (column.reference)
            value = value < map.count ? map.ids[value] : byte_cursor_fail(&cursor);
        if (!store(item + column.offset, size, value))
            byte_cursor_fail(&cursor);
    }
    *shared = cursor;
}

static void read_column(struct byte_cursor *cursor, struct column column, struct id_map map,
                        char *first, const char *end, size_t stride) {
    if (column.coding > DIFFERENCE) {
        struct byte_cursor own = *cursor;
        uint64_t previous = 0;
        for (char *item = first; item < end; item += stride)
            store(item + column.offset, 8, read_value(&own, &column, item, &previous));
        *cursor = own;
    } else if (column.size == 8) {
        read_numbers(cursor, column, 8, map, first, end, stride);
    } else if (column.size == 4) {
        read_numbers(cursor, column, 4, map, first, end, stride);
    } else {
        read_numbers(cursor, column, 1, map, first, end, stride);
    }
}

size_t columns_read(struct byte_cursor *cursor, const struct layout *layout, struct buffer *items,
                    const struct id_map maps[REFERENCE_COUNT]) {
    size_t column_count = 1;
    while (layout->columns[column_count].size)
        column_count++;
    size_t count = varint_read_up_to(cursor, smaller(cursor->left / column_count, LOG_MOST_ROWS));
    items->size = 0;
    if (count == 0 || !buffer_reserve(items, count * layout->item_size))
        return 0;
    char *end = items->data + count * layout->item_size;
    for (const struct column *column = layout->columns; column->size; column++)
        read_column(cursor, *column, maps[column->reference], items->data, end, layout->item_size);
    return cursor->failed ? 0 : count;
}

static const struct log_span *span_at(struct selection spans, size_t place) {
    return (const struct log_span *)spans.items + (spans.order ? spans.order[place] : place);
}

/* `slots` is an open hash table with the place of one span for each request. */
static uint32_t *slot_of_request(struct selection spans, uint32_t *slots, size_t slot_count,
                                 struct trace_id trace, uint64_t id) {
    for (size_t at = hash_word(hash_word(trace.low ^ hash_word(trace.high)) ^ id);; at++) {
        uint32_t *slot = &slots[at % slot_count];
        const struct log_span *span = *slot ? span_at(spans, *slot) : NULL;
        if (!span ||
            (span->request == id && span->trace.low == trace.low && span->trace.high == trace.high))
            return slot;
    }
}

void request_ids_append(struct buffer *bytes, struct selection requests, struct selection spans) {
    if (requests.first == requests.end)
        return;
    size_t slot_count = 2 * (spans.end - spans.first) + 1;
    uint32_t *slots = calloc(slot_count, sizeof *slots);
    if (!slots) {
        bytes->failed = true;
        return;
    }
    for (size_t place = spans.first; place < spans.end; place++) {
        const struct log_span *span = span_at(spans, place);
        *slot_of_request(spans, slots, slot_count, span->trace, span->request) = (uint32_t)place;
    }
    uint64_t previous = 0;
    for (size_t i = requests.first; i < requests.end; i++) {
        const struct log_request *request = (const struct log_request *)requests.items + i;
        uint64_t place = *slot_of_request(spans, slots, slot_count, request->trace, request->id);
        varint_append(bytes, place ? zigzag(place - previous) + 1 : 0);
        if (place) {
            previous = place;
        } else {
            random_id_append(bytes, request->trace.high);
            random_id_append(bytes, request->trace.low);
            random_id_append(bytes, request->id);
        }
    }
    free(slots);
}

void request_ids_read(struct byte_cursor *cursor, struct log_request *requests, size_t count,
                      const struct log_span *spans, struct id_map span_ids) {
    uint64_t place = 0;
    for (size_t i = 0; i < count && !cursor->failed; i++) {
        uint64_t step = varint_read(cursor);
        place += step ? unzigzag(step - 1) : 0;
        if (step == 0) {
            requests[i].trace.high = random_id_read(cursor);
            requests[i].trace.low = random_id_read(cursor);
            requests[i].id = random_id_read(cursor);
        } else if (place < span_ids.count) {
            requests[i].trace = spans[span_ids.ids[place]].trace;
            requests[i].id = spans[span_ids.ids[place]].request;
        } else {
            byte_cursor_fail(cursor);
        }
    }
}
