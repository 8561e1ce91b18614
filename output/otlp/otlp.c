/* A decoder joins the fields that a message repeats. So a file is written in pieces, each with some
 * profiles and the part of the dictionary that is new, and takes little memory however long it is.
 *
 * Each row is a sample with one value and one time. Samples that are alike should share an entry,
 * but Pyroscope refuses one with several values. */
#include "output/otlp/otlp.h"

#include "output/otlp/fields.h"
#include "output/otlp/resource.h"
#include "output/otlp/tables.h"
#include "output/protobuf.h"
#include "output/samples/fold.h"
#include "support/clock.h"
#include "support/hash.h"
#include "support/text.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>

#define OWN_PREFIX "sampler."

enum {
    PIECE_SIZE = 8 << 20,
    DICTIONARY_MEMORY = 32 << 20,
    LARGEST_MESSAGE = INT32_MAX,
};

struct otlp_writer {
    struct sink *sink;
    struct otlp_tables *tables;
    struct metadata environment;
    struct error omission;
    uint64_t written;
    struct buffer scope, profile, sample, list, text;

    /* Of the log, and of the event in hand. */
    const struct sample_log *log;
    struct log_tables rows;
    struct metadata metadata;
    uint64_t scale;
    uint32_t position;
};

struct value_type {
    const char *name, *unit;
};

struct profile_type {
    struct value_type sample, period;
    int64_t period_size;
    uint64_t scale; /* from weights to values */
};

/* The words are those that stores know from Go and from OpenTelemetry's own profiler. Pyroscope
 * names a profile after its period's type, so each has one. */
static struct profile_type type_of(const struct metadata *metadata) {
    const char *event = *metadata->event ? metadata->event : "cpu";
    int64_t interval = later(metadata->interval, 1);
    struct value_type time = {event, "nanoseconds"}, count = {event, "count"};
    struct value_type bytes = {event, "bytes"}, space = {"space", "bytes"};
    switch (metadata->unit) {
    case UNIT_INTERVALS:
        if (metadata->interval <= 0)
            break;
        if (strcmp(event, "cpu") == 0)
            return (struct profile_type){{"samples", "count"}, time, interval, 1};
        return (struct profile_type){time, time, interval, (uint64_t)interval};
    case UNIT_NANOSECONDS:
        if (strcmp(event, "lock") == 0)
            return (struct profile_type){{"delay", "nanoseconds"}, {"contentions", "count"}, 1, 1};
        return (struct profile_type){time, time, interval, 1};
    case UNIT_BYTES:
        if (strcmp(event, "alloc") == 0)
            return (struct profile_type){{"alloc_space", "bytes"}, space, interval, 1};
        if (strcmp(event, "live") == 0)
            return (struct profile_type){{"inuse_space", "bytes"}, space, interval, 1};
        return (struct profile_type){bytes, bytes, interval, 1};
    case UNIT_UNKNOWN:
        break;
    }
    return (struct profile_type){
        {*metadata->event ? event : "samples", "count"}, count, interval, 1};
}

static void append_type(struct otlp_writer *writer, unsigned field, struct value_type type) {
    protobuf_append_number(&writer->list, TYPE_NAME, otlp_string(writer->tables, type.name));
    protobuf_append_number(&writer->list, TYPE_UNIT, otlp_string(writer->tables, type.unit));
    protobuf_move_message(&writer->profile, field, &writer->list);
}

static void list_text(struct otlp_writer *writer, const char *key, const char *text) {
    if (*text)
        varint_append(&writer->list,
                      otlp_text_attribute(writer->tables, key, strlen(key), text, strlen(text)));
}

static void list_number(struct otlp_writer *writer, const char *key, uint64_t number) {
    if (number > 0)
        varint_append(&writer->list, otlp_number_attribute(writer->tables, key, number));
}

/* Keys must be unique in a sample. A label that has one of ours goes as `label.KEY`. */
static void list_label(struct otlp_writer *writer, uint32_t node, uint32_t first) {
    const struct profile *tree = sample_log_stacks(writer->log);
    const struct profile_node *nodes = profile_nodes(tree);
    const char *label = profile_frame_name(tree, nodes[node].frame), *equals = strchr(label, '=');
    if (!equals || equals <= label + 1 || !equals[1])
        return;
    size_t key_size = (size_t)(equals - label) - 1;
    for (uint32_t id = first; id != node; id = nodes[id].parent)
        if (strncmp(profile_frame_name(tree, nodes[id].frame), label, key_size + 2) == 0)
            return;
    bool is_ours = starts_with(label, "[thread.name=") || starts_with(label, "[thread.id=") ||
                   starts_with(label + 1, OWN_PREFIX);
    struct buffer *key = &writer->text;
    buffer_truncate(key, 0);
    buffer_printf(key, "%s%.*s", is_ours ? "label." : "", (int)key_size, label + 1);
    varint_append(&writer->list, otlp_text_attribute(writer->tables, key->data, key->size,
                                                     equals + 1, strlen(equals) - 2));
}

static void list_row_attributes(struct otlp_writer *writer, const struct sample_row *row) {
    const struct profile *tree = sample_log_stacks(writer->log);
    if (row->thread) {
        const struct log_thread *thread = &writer->rows.threads[row->thread];
        list_text(writer, "thread.name", profile_text(tree, thread->name));
        list_number(writer, "thread.id", thread->id);
        list_text(writer, OWN_PREFIX "thread.kind", thread->is_virtual ? "virtual" : "");
    }
    list_text(writer, OWN_PREFIX "thread.state", thread_state_name(row->state));
    list_text(writer, OWN_PREFIX "thread.pinned", row->flags & ROW_PINNED ? "true" : "");
    if (row->peer)
        list_text(writer, OWN_PREFIX "peer.name",
                  profile_text(tree, writer->rows.threads[row->peer].name));
    for (uint32_t id = row->labels; id != PROFILE_ROOT; id = profile_nodes(tree)[id].parent)
        list_label(writer, id, row->labels);
}

/* It must be within the profile's time, though a wait or an object can be older. */
static int64_t time_of(const struct otlp_writer *writer, const struct sample_row *row) {
    int64_t last = writer->metadata.end > 0 ? writer->metadata.end - 1 : row->time;
    bool is_snapshot = writer->rows.events[row->event].traits & TRAIT_SNAPSHOT;
    return later(is_snapshot ? last : sooner(row->time, last), writer->metadata.start);
}

static void append_sample(struct otlp_writer *writer, const struct sample_row *row) {
    struct buffer *sample = &writer->sample, *list = &writer->list;
    protobuf_append_number(sample, SAMPLE_STACK, otlp_stack(writer->tables, row->stack));
    list_row_attributes(writer, row);
    if (list->size > 0)
        protobuf_move_message(sample, SAMPLE_ATTRIBUTES, list);
    if (row->span)
        protobuf_append_number(sample, SAMPLE_LINK,
                               otlp_link(writer->tables, &writer->rows.spans[row->span]));
    varint_append(list, row->weight > INT64_MAX / writer->scale ? INT64_MAX
                                                                : row->weight * writer->scale);
    protobuf_move_message(sample, SAMPLE_VALUES, list);
    uint64_t time = htole64((uint64_t)time_of(writer, row));
    if (writer->rows.has_times)
        protobuf_append_bytes(sample, SAMPLE_TIMESTAMPS, &time, sizeof time);
    protobuf_move_message(&writer->profile, PROFILE_SAMPLE, sample);
}

static void list_health(struct otlp_writer *writer) {
    const struct metadata *metadata = &writer->metadata;
    list_text(writer, OWN_PREFIX "event", metadata->event);
    list_text(writer, OWN_PREFIX "bias", metadata->bias);
    list_number(writer, OWN_PREFIX "dropped", (uint64_t)later(metadata->dropped, 0));
    list_number(writer, OWN_PREFIX "incomplete", (uint64_t)later(metadata->incomplete, 0));
    list_text(writer, OWN_PREFIX "notice.environment", writer->omission.text);
    const char *key, *value;
    for (size_t cursor = 0; metadata_next_other(metadata, &cursor, &key, &value);) {
        buffer_truncate(&writer->text, 0);
        buffer_printf(&writer->text, OWN_PREFIX "%s", key);
        if (starts_with(key, "notice.") && !writer->text.failed)
            list_text(writer, writer->text.data, value);
    }
}

/* Its id follows from its content, so that a store can tell a request that is repeated. */
static void finish_profile(struct otlp_writer *writer, struct profile_type type) {
    const struct metadata *metadata = &writer->metadata;
    struct buffer *profile = &writer->profile;
    append_type(writer, PROFILE_SAMPLE_TYPE, type.sample);
    append_type(writer, PROFILE_PERIOD_TYPE, type.period);
    protobuf_append_number(profile, PROFILE_PERIOD, (uint64_t)type.period_size);
    uint64_t start = htole64((uint64_t)metadata->start);
    varint_append(profile, PROFILE_TIME << 3 | WIRE_FIXED_64);
    buffer_append(profile, &start, sizeof start);
    if (metadata->start > 0 && metadata->end > metadata->start)
        protobuf_append_number(profile, PROFILE_DURATION,
                               (uint64_t)(metadata->end - metadata->start));
    list_health(writer);
    protobuf_move_message(profile, PROFILE_ATTRIBUTES, &writer->list);
    uint64_t id[] = {hash_bytes(metadata->instance, strlen(metadata->instance)) ^
                         hash_word(start + writer->position) ^
                         hash_bytes(metadata->event, strlen(metadata->event)),
                     hash_bytes(profile->data, profile->size)};
    protobuf_append_bytes(profile, PROFILE_ID, id, sizeof id);
    protobuf_move_message(&writer->scope, SCOPE_PROFILES_PROFILE, profile);
}

static bool is_full(const struct otlp_writer *writer, const struct otlp_slice *slice,
                    uint32_t samples) {
    size_t size =
        writer->scope.size + writer->profile.size + otlp_tables_pending_size(writer->tables);
    return samples > 0 &&
           (samples == slice->max_samples || (slice->max_size > 0 && size >= slice->max_size));
}

uint32_t otlp_end_position(const struct sample_log *log) {
    struct log_tables tables = sample_log_tables(log);
    return (uint32_t)(tables.event_count * tables.row_count);
}

/* A position goes through all rows once for each event. Returns whether the slice is full. */
static bool append_profile(struct otlp_writer *writer, struct otlp_slice *slice,
                           uint32_t *samples) {
    size_t count = writer->rows.row_count, event = slice->position / count;
    size_t end = (event + 1) * count;
    writer->profile.failed |= !fold_metadata(writer->log, (unsigned)event, &writer->metadata);
    struct profile_type type = type_of(&writer->metadata);
    writer->scale = type.scale;
    writer->position = slice->position;
    for (; slice->position < end; slice->position++) {
        const struct sample_row *row = &writer->rows.rows[slice->position - event * count];
        if (row->event != event || row->weight == 0)
            continue;
        if (is_full(writer, slice, *samples))
            break;
        append_sample(writer, row);
        ++*samples;
    }
    if (writer->profile.size > 0)
        finish_profile(writer, type);
    return slice->position < end;
}

/* Of the profiles with the same labels and start, Pyroscope keeps one; so each part has a label. */
static void begin_scope(struct otlp_writer *writer, uint32_t part) {
    protobuf_append_bytes(&writer->list, SCOPE_NAME, "sampler", strlen("sampler"));
    protobuf_append_bytes(&writer->list, SCOPE_VERSION, SAMPLER_VERSION, strlen(SAMPLER_VERSION));
    if (part > 0)
        otlp_append_number_pair(&writer->list, SCOPE_ATTRIBUTE, OWN_PREFIX "part", part + 1);
    protobuf_move_message(&writer->scope, SCOPE_PROFILES_SCOPE, &writer->list);
}

/* Frees `body`. */
static void write_field(struct otlp_writer *writer, unsigned field, struct buffer *body) {
    struct buffer head = {0};
    varint_append(&head, field << 3 | WIRE_BYTES);
    varint_append(&head, body->size);
    writer->written += head.size + body->size;
    if (head.failed || body->failed)
        sink_fail(writer->sink, ENOMEM);
    else if (writer->written > LARGEST_MESSAGE)
        sink_fail(writer->sink, EFBIG);
    else if (sink_write(writer->sink, head.data, head.size) && body->size > 0)
        sink_write(writer->sink, body->data, body->size);
    buffer_free(&head);
    buffer_free(body);
}

static uint32_t write_piece(struct otlp_writer *writer, struct otlp_slice *slice) {
    uint32_t samples = 0;
    begin_scope(writer, slice->part);
    while (slice->position < otlp_end_position(writer->log) &&
           !append_profile(writer, slice, &samples)) {
    }
    struct buffer out = {.failed = writer->profile.failed || writer->text.failed};
    buffer_free(&writer->profile);
    otlp_append_resource(&writer->list, profile_metadata(sample_log_stacks(writer->log)),
                         slice->overrides);
    protobuf_move_message(&out, RESOURCE_PROFILES_RESOURCE, &writer->list);
    protobuf_move_message(&out, RESOURCE_PROFILES_SCOPE_PROFILES, &writer->scope);
    buffer_free(&writer->scope);
    write_field(writer, DATA_RESOURCE_PROFILES, &out);
    otlp_tables_move(writer->tables, &out,
                     smaller(writer_piece_limit(writer->log), DICTIONARY_MEMORY));
    write_field(writer, DATA_DICTIONARY, &out);
    return samples;
}

static bool use_log(struct otlp_writer *writer, const struct sample_log *log) {
    writer->log = log;
    writer->rows = sample_log_tables(log);
    return otlp_tables_use_log(writer->tables, log) || sink_fail(writer->sink, ENOMEM);
}

static struct otlp_writer *create(struct sink *sink, uint32_t max_depth) {
    struct otlp_writer *writer = calloc(1, sizeof *writer);
    if (!writer || !(writer->tables = otlp_tables_create(max_depth))) {
        free(writer);
        return NULL;
    }
    writer->sink = sink;
    return writer;
}

struct otlp_writer *otlp_writer_create(struct sink *sink) {
    struct otlp_writer *writer = create(sink, 0);
    struct error error;
    if (writer && !otlp_read_environment(&writer->environment, &error))
        fail(&writer->omission, "left out %s", error.text);
    return writer;
}

void otlp_writer_add(struct otlp_writer *writer, const struct sample_log *log) {
    struct otlp_slice slice = {.max_size = smaller(writer_piece_limit(log), PIECE_SIZE),
                               .overrides = &writer->environment};
    if (!use_log(writer, log))
        return;
    do {
        write_piece(writer, &slice);
        slice.part++;
    } while (slice.position < otlp_end_position(log) && !writer->sink->failure);
}

const char *otlp_writer_omission(const struct otlp_writer *writer) {
    return *writer->omission.text ? writer->omission.text : NULL;
}

void otlp_writer_finish(struct otlp_writer *writer) {
    otlp_tables_destroy(writer->tables);
    buffer_free(&writer->sample);
    buffer_free(&writer->list);
    buffer_free(&writer->text);
    free(writer);
}

uint32_t otlp_write_slice(const struct sample_log *log, struct otlp_slice *slice,
                          struct sink *sink) {
    struct otlp_writer *writer = create(sink, slice->max_depth);
    if (!writer)
        return sink_fail(sink, ENOMEM);
    uint32_t samples = use_log(writer, log) ? write_piece(writer, slice) : 0;
    otlp_writer_finish(writer);
    return samples;
}
