#include "output/samples/decoder.h"

#include "output/samples/encoder.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_NODES = 1 << 26,
    /* Many small frames that name one huge text would otherwise take quadratic time to spell. */
    FREE_NAME_BYTES = 64 << 20,
    NAME_BYTES_FOR_EACH_BYTE = 256,
};

static bool lack_memory(struct log_decoder *decoder, struct byte_cursor *cursor) {
    decoder->is_out_of_memory = true;
    return byte_cursor_fail(cursor);
}

static bool check(const struct log_decoder *decoder, const struct byte_cursor *cursor,
                  struct error *error) {
    /* Rows are thinned only if they find no room. */
    if (decoder->is_out_of_memory || decoder->items.failed ||
        (decoder->log && sample_log_tables(decoder->log).thinnings > 0))
        return fail(error, "out of memory");
    return !cursor->failed || fail(error, "it has a malformed record");
}

static bool reserve_ids(struct log_decoder *decoder, struct byte_cursor *cursor,
                        enum reference table, size_t extra) {
    struct id_map *map = &decoder->maps[table];
    return array_reserve(&map->ids, &map->capacity, map->count + extra, sizeof *map->ids) ||
           lack_memory(decoder, cursor);
}

/* `id` is PROFILE_NONE if there was no memory for the item. */
static void add_id(struct log_decoder *decoder, struct byte_cursor *cursor, enum reference table,
                   uint32_t id) {
    if (id == PROFILE_NONE)
        lack_memory(decoder, cursor);
    else if (reserve_ids(decoder, cursor, table, 1))
        decoder->maps[table].ids[decoder->maps[table].count++] = id;
}

/* Up to a NUL, which is passed too. */
static const char *read_text(struct byte_cursor *cursor, size_t *size) {
    *size = cursor->left > 0 ? strnlen((const char *)cursor->at, cursor->left) : 0;
    const char *text = (const char *)byte_cursor_take(cursor, *size + 1);
    *size = text ? *size : 0;
    return text ? text : "";
}

static bool read_metadata(struct byte_cursor *cursor, struct metadata *metadata,
                          struct error *error) {
    size_t size;
    const char *text = read_text(cursor, &size);
    return metadata_parse(metadata, text, size, error);
}

static struct sample_log *create_log(uint64_t flags) {
    return sample_log_create(flags & DESCRIBES_TIMES,
                             (struct spelling){.threads = flags & DESCRIBES_THREADS,
                                               .lines = flags & DESCRIBES_LINES,
                                               .annotate = flags & DESCRIBES_ANNOTATE,
                                               .no_native = flags & DESCRIBES_NO_NATIVE});
}

static bool apply_description(struct log_decoder *decoder, struct byte_cursor cursor,
                              struct error *error) {
    uint64_t flags = varint_read(&cursor);
    if (!decoder->log && !(decoder->log = create_log(flags)))
        return fail(error, "out of memory");
    struct sample_log *log = decoder->log;
    if (!read_metadata(&cursor, profile_metadata(sample_log_stacks(log)), error))
        return false;
    size_t count = varint_read_up_to(&cursor, LOG_MOST_EVENTS);
    for (size_t event = 0; event < count; event++) {
        unsigned traits = (unsigned)varint_read_up_to(&cursor, UINT32_MAX);
        if (event == sample_log_tables(log).event_count &&
            sample_log_add_event(log, "", traits) < 0)
            return fail(error, "out of memory");
        if (!read_metadata(&cursor, sample_log_event_metadata(log, event), error))
            return false;
    }
    return check(decoder, &cursor, error);
}

bool decode_description(struct log_decoder *decoder, struct byte_cursor payload,
                        struct error *error) {
    if (decoder->log)
        byte_cursor_fail(&payload);
    for (enum reference table = REFERS_TO_TEXT; table < REFERENCE_COUNT; table++)
        add_id(decoder, &payload, table, 0);
    add_id(decoder, &payload, REFERS_TO_NODE, PROFILE_OVERFLOW);
    buffer_append(&decoder->description, payload.at, payload.left);
    buffer_append(&decoder->open_rows, &(struct sample_row){0}, sizeof(struct sample_row));
    decoder->is_out_of_memory |= decoder->description.failed || decoder->open_rows.failed;
    decoder->name_budget = FREE_NAME_BYTES;
    return check(decoder, &payload, error) && apply_description(decoder, payload, error);
}

static void read_texts(struct log_decoder *decoder, struct byte_cursor *cursor) {
    struct buffer *text = &decoder->items;
    text->size = 0;
    for (size_t left = varint_read_up_to(cursor, cursor->left); left > 0 && !cursor->failed;
         left--) {
        text->size = varint_read_up_to(cursor, smaller(text->size, LONGEST_SHARED_PREFIX));
        size_t size;
        const char *rest = read_text(cursor, &size);
        buffer_append(text, rest, size);
        add_id(decoder, cursor, REFERS_TO_TEXT,
               text->failed
                   ? PROFILE_NONE
                   : profile_intern_text(sample_log_stacks(decoder->log), text->data, text->size));
    }
}

static size_t read_items(struct log_decoder *decoder, struct byte_cursor *cursor,
                         const struct layout *layout) {
    size_t count = columns_read(cursor, layout, &decoder->items, decoder->maps);
    return decoder->items.failed ? lack_memory(decoder, cursor) : count;
}

static bool spend_on_name(struct log_decoder *decoder, struct byte_cursor *cursor, uint32_t text) {
    size_t size = profile_text_size(sample_log_stacks(decoder->log), text);
    return !__builtin_sub_overflow(decoder->name_budget, size, &decoder->name_budget) ||
           byte_cursor_fail(cursor);
}

static void read_frames(struct log_decoder *decoder, struct byte_cursor *cursor) {
    size_t count = read_items(decoder, cursor, &frame_layout);
    struct profile_frame *frame = (void *)decoder->items.data;
    for (; count > 0 && !cursor->failed; count--, frame++) {
        if (frame->kind == KIND_UNKNOWN || frame->kind >= KIND_COUNT)
            frame->kind = KIND_NATIVE;
        if (frame->name == PROFILE_EMPTY_TEXT)
            byte_cursor_fail(cursor);
        else if (spend_on_name(decoder, cursor, frame->name) &&
                 spend_on_name(decoder, cursor, frame->file))
            add_id(decoder, cursor, REFERS_TO_FRAME,
                   profile_intern_frame(sample_log_stacks(decoder->log), *frame));
    }
}

/* On entry the map holds each node's frame in place of its id. */
static void read_chain(struct log_decoder *decoder, struct byte_cursor *cursor, size_t end) {
    struct id_map *map = &decoder->maps[REFERS_TO_NODE];
    size_t distance = varint_read_up_to(cursor, map->count);
    size_t length = varint_read_up_to(cursor, end - map->count);
    uint32_t parent = distance > 0 ? map->ids[map->count - distance] : PROFILE_OVERFLOW;
    uint32_t *ids = map->ids + map->count;
    if (length == 0 || parent == PROFILE_OVERFLOW || (parent == PROFILE_ROOT && *ids == 0))
        byte_cursor_fail(cursor);
    else if (!profile_add_chain(sample_log_stacks(decoder->log), parent, ids, length))
        lack_memory(decoder, cursor);
    map->count += length;
}

static void read_nodes(struct log_decoder *decoder, struct byte_cursor *cursor) {
    struct id_map *map = &decoder->maps[REFERS_TO_NODE];
    const struct id_map frames = decoder->maps[REFERS_TO_FRAME];
    size_t count = varint_read_up_to(cursor, smaller(cursor->left, MOST_NODES - map->count));
    if (!reserve_ids(decoder, cursor, REFERS_TO_NODE, count))
        return;
    size_t end = map->count + count;
    struct byte_cursor column = *cursor;
    for (uint32_t *id = map->ids + map->count; count > 0; count--)
        *id++ = frames.ids[varint_read_up_to(&column, frames.count - 1)];
    *cursor = column;
    while (map->count < end && !cursor->failed)
        read_chain(decoder, cursor, end);
}

static void read_threads(struct log_decoder *decoder, struct byte_cursor *cursor) {
    const struct profile *stacks = sample_log_stacks(decoder->log);
    size_t count = read_items(decoder, cursor, &thread_layout);
    const struct log_thread *thread = (void *)decoder->items.data;
    for (; count > 0 && spend_on_name(decoder, cursor, thread->name); count--, thread++) {
        bool is_virtual = *(const uint8_t *)&thread->is_virtual != 0;
        uint32_t id = sample_log_intern_thread(decoder->log, profile_text(stacks, thread->name),
                                               profile_text_size(stacks, thread->name), thread->id,
                                               is_virtual);
        bool is_none = !thread->id && !thread->name && !is_virtual;
        add_id(decoder, cursor, REFERS_TO_THREAD, id || is_none ? id : PROFILE_NONE);
    }
}

static void read_spans(struct log_decoder *decoder, struct byte_cursor *cursor) {
    size_t count = read_items(decoder, cursor, &span_layout);
    for (const struct log_span *span = (void *)decoder->items.data; count > 0; count--, span++) {
        uint32_t id = sample_log_intern_span(decoder->log, span);
        bool is_none = !(span->trace.high | span->trace.low | span->id | span->request);
        add_id(decoder, cursor, REFERS_TO_SPAN, id || is_none ? id : PROFILE_NONE);
    }
}

/* They are left in `decoder->items`. */
static size_t read_requests(struct log_decoder *decoder, struct byte_cursor *cursor) {
    size_t count = read_items(decoder, cursor, &request_layout);
    request_ids_read(cursor, (void *)decoder->items.data, count,
                     sample_log_tables(decoder->log).spans, decoder->maps[REFERS_TO_SPAN]);
    return cursor->failed ? 0 : count;
}

/* Likewise. */
static size_t read_rows(struct log_decoder *decoder, struct byte_cursor *cursor) {
    size_t count = read_items(decoder, cursor, &row_layout);
    size_t event_count = sample_log_tables(decoder->log).event_count;
    struct sample_row *rows = (void *)decoder->items.data;
    for (size_t i = 0; i < count; i++) {
        if (rows[i].event >= event_count)
            return byte_cursor_fail(cursor);
        if (rows[i].state >= THREAD_STATE_COUNT)
            rows[i].state = THREAD_STATE_NONE;
    }
    return count;
}

static void read_tables(struct log_decoder *decoder, struct byte_cursor *cursor) {
    struct sample_log *log = decoder->log;
    struct buffer *items = &decoder->items;
    decoder->name_budget += (uint64_t)cursor->left * NAME_BYTES_FOR_EACH_BYTE;
    read_texts(decoder, cursor);
    read_frames(decoder, cursor);
    read_nodes(decoder, cursor);
    read_threads(decoder, cursor);
    read_spans(decoder, cursor);
    for (size_t i = 0, count = read_rows(decoder, cursor); i < count; i++)
        sample_log_add(log, (struct sample_row *)items->data + i);
    bool has_room = true;
    for (size_t i = 0, count = read_requests(decoder, cursor); i < count; i++)
        has_room &= sample_log_add_request(log, (struct log_request *)items->data + i);
    for (size_t i = 0, count = read_items(decoder, cursor, &duration_count_layout); i < count; i++)
        has_room &= sample_log_count_durations(log, (struct log_duration_count *)items->data + i);
    for (size_t i = 0, count = read_items(decoder, cursor, &reading_layout); i < count; i++)
        has_room &= sample_log_add_reading(log, (struct process_reading *)items->data + i);
    decoder->is_out_of_memory |= !has_room;
}

bool decode_tables(struct log_decoder *decoder, struct byte_cursor payload, struct error *error) {
    if (!decoder->log)
        return fail(error, "it lacks its description");
    read_tables(decoder, &payload);
    return check(decoder, &payload, error);
}

static void read_growths(struct log_decoder *decoder, struct byte_cursor *cursor) {
    struct sample_row *rows = (void *)decoder->open_rows.data;
    size_t row_count = decoder->open_rows.size / sizeof *rows;
    for (size_t count; (count = varint_read_up_to(cursor, row_count - 1)) > 0;) {
        size_t first = varint_read_up_to(cursor, row_count - count);
        uint64_t weight = unzigzag(varint_read(cursor)), end = unzigzag(varint_read(cursor));
        for (struct sample_row *row = rows + first; row < rows + first + count; row++) {
            uint64_t duration = (uint64_t)row->duration / 1000 + end;
            if (duration > LATEST_MICROSECOND - (uint64_t)row->time / 1000)
                duration = byte_cursor_fail(cursor);
            row->duration = (int64_t)duration * 1000;
            row->weight += weight;
        }
    }
}

static void read_replaced_rows(struct log_decoder *decoder, struct byte_cursor *cursor) {
    struct buffer *open = &decoder->open_rows;
    size_t count = read_rows(decoder, cursor), handle = 0;
    const struct sample_row *row = (void *)decoder->items.data;
    for (; count > 0 && !open->failed; count--, row++) {
        size_t open_count = open->size / sizeof *row;
        handle += varint_read_up_to(cursor, open_count - handle);
        if (handle == open_count)
            buffer_append(open, row, sizeof *row);
        else
            ((struct sample_row *)open->data)[handle] = *row;
    }
    decoder->is_out_of_memory |= open->failed;
}

static void read_edits(struct log_decoder *decoder, struct byte_cursor *cursor) {
    struct byte_cursor old = {(void *)decoder->description.data, decoder->description.size, false};
    struct buffer new = {0};
    for (size_t kept; (kept = varint_read_up_to(cursor, old.left + 1)) > 0;) {
        buffer_append(&new, byte_cursor_take(&old, kept - 1), kept - 1);
        byte_cursor_take(&old, varint_read_up_to(cursor, old.left));
        size_t added = varint_read(cursor);
        const unsigned char *text = byte_cursor_take(cursor, added);
        buffer_append(&new, text, text ? added : 0);
    }
    buffer_append(&new, old.at, old.left);
    decoder->is_out_of_memory |= new.failed;
    buffer_free(&decoder->description);
    decoder->description = new;
}

bool decode_changes(struct log_decoder *decoder, struct byte_cursor payload, struct error *error) {
    if (!decoder->log)
        return fail(error, "it lacks its description");
    read_tables(decoder, &payload);
    read_growths(decoder, &payload);
    read_replaced_rows(decoder, &payload);
    read_edits(decoder, &payload);
    return check(decoder, &payload, error);
}

struct sample_log *decoder_finish(struct log_decoder *decoder, struct error *error) {
    const struct sample_row *rows = (void *)decoder->open_rows.data;
    for (size_t handle = 1; handle < decoder->open_rows.size / sizeof *rows; handle++)
        if (rows[handle].weight > 0)
            sample_log_add(decoder->log, &rows[handle]);
    struct byte_cursor latest = {(void *)decoder->description.data, decoder->description.size,
                                 false};
    if (!apply_description(decoder, latest, error))
        return NULL;
    struct sample_log *log = decoder->log;
    decoder->log = NULL;
    return log;
}

void decoder_free(struct log_decoder *decoder) {
    sample_log_destroy(decoder->log);
    for (enum reference table = 0; table < REFERENCE_COUNT; table++)
        free(decoder->maps[table].ids);
    buffer_free(&decoder->description);
    buffer_free(&decoder->open_rows);
    buffer_free(&decoder->items);
    *decoder = (struct log_decoder){0};
}
