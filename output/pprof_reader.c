#include "output/pprof.h"

#include "output/collapsed_parser.h"
#include "output/frame_name.h"
#include "output/pprof_fields.h"
#include "output/protobuf.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_COLUMNS = 16,
    MAX_ENTRIES = 8 << 20,
    MAX_NODES = 64 << 20,
    /* Frames and bytes of text to go through: a small message can refer to a great many. */
    MAX_WORK = 1 << 30,
};

/* A string, or a function or location with its id. */
struct entry {
    uint64_t id;
    const unsigned char *bytes;
    uint32_t size;
    uint32_t frame; /* of a location with one line, once known; otherwise 0 */
};

struct table {
    struct entry *entries;
    size_t count;
    size_t capacity;
};

/* Of a message, the last value of each of its first fields. */
struct numbers {
    uint64_t of[PPROF_LAST_FIELD + 1];
};

struct pprof_reader {
    struct byte_cursor message;
    struct numbers numbers;
    struct tally *tally;
    struct metadata *metadata;
    struct table strings, functions, locations;
    struct numbers types[MAX_COLUMNS];
    size_t type_count;
    size_t column;
    uint32_t *stack; /* leaf first */
    size_t depth, stack_capacity;
    struct buffer text;
    uint64_t work;
    const char *problem;
};

#define DAMAGED "the pprof data is damaged"
#define TOO_LARGE "the pprof data expands past the limits on a profile's size"
#define NO_MEMORY "out of memory"

static bool reject(struct pprof_reader *reader, const char *problem) {
    if (!reader->problem)
        reader->problem = problem;
    return false;
}

static bool spend(struct pprof_reader *reader, uint64_t work) {
    reader->work += work;
    return reader->work <= MAX_WORK || reject(reader, TOO_LARGE);
}

static bool next_field(struct pprof_reader *reader, struct byte_cursor *cursor,
                       struct protobuf_field *field) {
    if (!reader->problem && protobuf_read_field(cursor, field))
        return true;
    if (cursor->failed)
        reject(reader, DAMAGED);
    return false;
}

static struct numbers read_numbers(struct pprof_reader *reader, struct byte_cursor cursor) {
    struct numbers numbers = {0};
    for (struct protobuf_field field; next_field(reader, &cursor, &field);)
        if (!field.has_bytes && field.number <= PPROF_LAST_FIELD)
            numbers.of[field.number] = field.value;
    return numbers;
}

static struct byte_cursor cursor_of(const struct entry *entry) {
    return (struct byte_cursor){entry->bytes, entry->size, false};
}

static int compare_ids(const void *a, const void *b) {
    uint64_t first = ((const struct entry *)a)->id;
    uint64_t second = ((const struct entry *)b)->id;
    return (first > second) - (first < second);
}

static void add_entry(struct pprof_reader *reader, struct table *table, uint64_t id,
                      struct byte_cursor bytes) {
    if (table->count == MAX_ENTRIES)
        reject(reader, TOO_LARGE);
    else if (!array_reserve(&table->entries, &table->capacity, table->count + 1,
                            sizeof(struct entry)))
        reject(reader, NO_MEMORY);
    else
        table->entries[table->count++] = (struct entry){id, bytes.at, (uint32_t)bytes.left, 0};
}

static struct entry *find_entry(struct pprof_reader *reader, const struct table *table,
                                uint64_t id) {
    if (id - 1 < table->count && table->entries[id - 1].id == id)
        return &table->entries[id - 1];
    struct entry *found = table->count == 0 ? NULL
                                            : bsearch(&(struct entry){.id = id}, table->entries,
                                                      table->count, sizeof *found, compare_ids);
    if (!found)
        reject(reader, DAMAGED);
    return found;
}

static bool index_tables(struct pprof_reader *reader) {
    struct byte_cursor cursor = reader->message;
    for (struct protobuf_field field; next_field(reader, &cursor, &field);) {
        if (field.number == PPROF_STRING)
            add_entry(reader, &reader->strings, 0, field.bytes);
        else if (field.number == PPROF_FUNCTION)
            add_entry(reader, &reader->functions, read_numbers(reader, field.bytes).of[FUNCTION_ID],
                      field.bytes);
        else if (field.number == PPROF_LOCATION)
            add_entry(reader, &reader->locations, read_numbers(reader, field.bytes).of[LOCATION_ID],
                      field.bytes);
        else if (field.number == PPROF_SAMPLE_TYPE && reader->type_count < MAX_COLUMNS)
            reader->types[reader->type_count++] = read_numbers(reader, field.bytes);
    }
    if (reader->functions.count > 0)
        qsort(reader->functions.entries, reader->functions.count, sizeof(struct entry),
              compare_ids);
    if (reader->locations.count > 0)
        qsort(reader->locations.entries, reader->locations.count, sizeof(struct entry),
              compare_ids);
    reader->numbers = read_numbers(reader, reader->message);
    return !reader->problem && (reader->type_count > 0 || reject(reader, DAMAGED));
}

static void append_string(struct pprof_reader *reader, uint64_t index) {
    if (index >= reader->strings.count)
        reject(reader, DAMAGED);
    else if (spend(reader, reader->strings.entries[index].size))
        buffer_append(&reader->text, reader->strings.entries[index].bytes,
                      reader->strings.entries[index].size);
}

static bool string_is(const struct pprof_reader *reader, uint64_t index, const char *text) {
    return index < reader->strings.count && reader->strings.entries[index].size == strlen(text) &&
           memcmp(reader->strings.entries[index].bytes, text, strlen(text)) == 0;
}

/* Leaves our metadata's lines in `text`. */
static void collect_comments(struct pprof_reader *reader) {
    const size_t prefix_size = strlen(METADATA_COMMENT);
    struct byte_cursor cursor = reader->message;
    for (struct protobuf_field field; next_field(reader, &cursor, &field);)
        while (field.number == PPROF_COMMENT && field.bytes.left > 0) {
            uint64_t index = varint_read(&field.bytes);
            if (index >= reader->strings.count || reader->text.size > UINT16_MAX)
                continue;
            const struct entry *comment = &reader->strings.entries[index];
            if (comment->size <= prefix_size ||
                memcmp(comment->bytes, METADATA_COMMENT, prefix_size) != 0)
                continue;
            buffer_append(&reader->text, comment->bytes + prefix_size, comment->size - prefix_size);
            buffer_append_byte(&reader->text, '\n');
        }
}

static int64_t positive(uint64_t value) {
    return value <= INT64_MAX ? (int64_t)value : 0;
}

/* For another program's file: takes the column that pprof would show. */
static void infer_metadata(struct pprof_reader *reader) {
    static const char *const events[][2] = {
        {"cpu", "cpu"},          {"wall", "wall"},  {"alloc_space", "alloc"},
        {"inuse_space", "live"}, {"delay", "lock"},
    };
    struct metadata *metadata = reader->metadata;
    const uint64_t *numbers = reader->numbers.of;
    reader->column = reader->type_count - 1;
    for (size_t i = 0; i < reader->type_count && numbers[PPROF_DEFAULT_SAMPLE_TYPE]; i++)
        if (reader->types[i].of[VALUE_TYPE_TYPE] == numbers[PPROF_DEFAULT_SAMPLE_TYPE])
            reader->column = i;
    const uint64_t *type = reader->types[reader->column].of;
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (string_is(reader, type[VALUE_TYPE_TYPE], events[i][0]))
            metadata_set(metadata, "event", events[i][1]);
    metadata->unit = string_is(reader, type[VALUE_TYPE_UNIT], "nanoseconds") ? UNIT_NANOSECONDS
                     : string_is(reader, type[VALUE_TYPE_UNIT], "bytes")     ? UNIT_BYTES
                                                                             : UNIT_UNKNOWN;
    if (metadata->unit != UNIT_UNKNOWN)
        metadata->interval = positive(numbers[PPROF_PERIOD]);
    metadata->start = positive(numbers[PPROF_TIME]);
    metadata->duration = positive(numbers[PPROF_DURATION]);
    if (metadata->start > 0)
        metadata->end = positive((uint64_t)metadata->start + (uint64_t)metadata->duration);
}

static bool push_frame(struct pprof_reader *reader, uint32_t frame) {
    if (reader->depth == MAX_STACK_DEPTH)
        return reject(reader, TOO_LARGE);
    if (frame == PROFILE_NONE || reader->text.failed ||
        !array_reserve(&reader->stack, &reader->stack_capacity, reader->depth + 1, sizeof frame))
        return reject(reader, NO_MEMORY);
    reader->stack[reader->depth++] = frame;
    return spend(reader, 8);
}

static void push_text(struct pprof_reader *reader) {
    push_frame(reader, profile_intern(reader->tally->profile, reader->text.data, reader->text.size,
                                      KIND_UNKNOWN, NULL, 0));
}

static void push_line(struct pprof_reader *reader, struct byte_cursor bytes) {
    struct numbers line = read_numbers(reader, bytes);
    const struct entry *entry = find_entry(reader, &reader->functions, line.of[LINE_FUNCTION]);
    if (!entry || !spend(reader, entry->size))
        return;
    struct numbers function = read_numbers(reader, cursor_of(entry));
    struct buffer *text = &reader->text;
    buffer_truncate(text, 0);
    append_string(reader,
                  function.of[function.of[FUNCTION_NAME] ? FUNCTION_NAME : FUNCTION_SYSTEM_NAME]);
    size_t name_size = text->size;
    append_string(reader, function.of[FUNCTION_FILE]);
    if (!reader->problem)
        push_frame(reader,
                   text->failed
                       ? PROFILE_NONE
                       : profile_intern(reader->tally->profile, text->data, name_size, KIND_UNKNOWN,
                                        text->data + name_size, (uint32_t)line.of[LINE_NUMBER]));
}

static void push_location(struct pprof_reader *reader, uint64_t id) {
    struct entry *location = find_entry(reader, &reader->locations, id);
    if (location && location->frame)
        push_frame(reader, location->frame);
    if (!location || location->frame || !spend(reader, location->size))
        return;
    size_t depth = reader->depth;
    struct byte_cursor cursor = cursor_of(location);
    for (struct protobuf_field field; next_field(reader, &cursor, &field);)
        if (field.number == LOCATION_LINE)
            push_line(reader, field.bytes);
    if (reader->depth == depth) {
        buffer_truncate(&reader->text, 0);
        buffer_printf(&reader->text, "0x%" PRIx64,
                      read_numbers(reader, cursor_of(location)).of[LOCATION_ADDRESS]);
        push_text(reader);
    }
    if (reader->depth == depth + 1)
        location->frame = reader->stack[depth];
}

static bool is_tag(const struct pprof_reader *reader, uint64_t key_string) {
    const char *key, *value;
    for (size_t cursor = 0; metadata_next_tag(reader->metadata, &cursor, &key, &value);)
        if (string_is(reader, key_string, key))
            return true;
    return false;
}

static void push_label(struct pprof_reader *reader, uint64_t key, uint64_t value) {
    buffer_truncate(&reader->text, 0);
    buffer_append_byte(&reader->text, '[');
    append_string(reader, key);
    buffer_append_byte(&reader->text, '=');
    append_string(reader, value);
    buffer_append_byte(&reader->text, ']');
    push_text(reader);
}

static void push_thread(struct pprof_reader *reader, uint64_t name, uint64_t id) {
    buffer_truncate(&reader->text, 0);
    buffer_append_byte(&reader->text, '[');
    append_string(reader, name);
    buffer_append_text(&reader->text, name ? " " : "");
    buffer_append_text(&reader->text, string_is(reader, id, VIRTUAL_THREAD_ID) ? "" : "tid=");
    append_string(reader, id);
    buffer_append_byte(&reader->text, ']');
    push_text(reader);
}

static void push_labels(struct pprof_reader *reader, struct byte_cursor sample) {
    uint64_t thread = 0, thread_key = 0, thread_id = 0;
    for (struct protobuf_field field; next_field(reader, &sample, &field);) {
        if (field.number != SAMPLE_LABEL)
            continue;
        struct numbers label = read_numbers(reader, field.bytes);
        uint64_t key = label.of[LABEL_KEY], value = label.of[LABEL_TEXT];
        if (!value || !spend(reader, reader->metadata->others_size / 8) || is_tag(reader, key))
            continue;
        if (string_is(reader, key, THREAD_ID_LABEL)) {
            thread_id = value;
        } else if (string_is(reader, key, THREAD_LABEL)) {
            thread_key = key;
            thread = value;
        } else {
            push_label(reader, key, value);
        }
    }
    if (thread_id)
        push_thread(reader, thread, thread_id);
    else if (thread)
        push_label(reader, thread_key, thread);
}

/* Fills `stack`, and returns the count. */
static uint64_t read_sample(struct pprof_reader *reader, struct byte_cursor sample) {
    uint64_t count = 0;
    size_t column = 0;
    reader->depth = 0;
    struct byte_cursor cursor = sample;
    for (struct protobuf_field field; next_field(reader, &cursor, &field);)
        while (field.number <= SAMPLE_VALUES && field.bytes.left > 0 && !reader->problem) {
            uint64_t value = varint_read(&field.bytes);
            if (field.bytes.failed)
                reject(reader, DAMAGED);
            else if (field.number == SAMPLE_LOCATIONS)
                push_location(reader, value);
            else if (column++ == reader->column)
                count = value;
        }
    if (column <= reader->column)
        reject(reader, DAMAGED);
    if (count > INT64_MAX)
        reject(reader, "the pprof data has negative counts, as a difference of two profiles does");
    if (reader->depth == 0)
        push_frame(reader, profile_intern_name(reader->tally->profile, ""));
    push_labels(reader, sample);
    return count;
}

static bool read_samples(struct pprof_reader *reader, struct error *error) {
    uint32_t known_nodes = profile_node_count(reader->tally->profile);
    struct byte_cursor cursor = reader->message;
    for (struct protobuf_field field; next_field(reader, &cursor, &field);) {
        if (field.number != PPROF_SAMPLE)
            continue;
        uint64_t count = read_sample(reader, field.bytes);
        uint32_t node = PROFILE_ROOT;
        while (!reader->problem && reader->depth > 0 && node != PROFILE_NONE)
            node = tally_child(reader->tally, node, reader->stack[--reader->depth]);
        if (!reader->problem && !tally_add(reader->tally, node, count, error))
            return false;
        if (profile_node_count(reader->tally->profile) - known_nodes > MAX_NODES)
            reject(reader, TOO_LARGE);
    }
    return !reader->problem;
}

static bool read_metadata(struct pprof_reader *reader, struct error *error) {
    collect_comments(reader);
    if (reader->text.failed)
        return reject(reader, NO_MEMORY);
    if (!metadata_parse(reader->metadata, reader->text.data, reader->text.size, error))
        return false;
    if (reader->text.size == 0)
        infer_metadata(reader);
    return true;
}

bool pprof_decode(const void *bytes, size_t size, struct tally *tally, struct metadata *metadata,
                  struct error *error) {
    struct pprof_reader reader = {
        .message = {bytes, size, false}, .tally = tally, .metadata = metadata};
    bool is_good =
        index_tables(&reader) && read_metadata(&reader, error) && read_samples(&reader, error);
    free(reader.strings.entries);
    free(reader.functions.entries);
    free(reader.locations.entries);
    free(reader.stack);
    buffer_free(&reader.text);
    return reader.problem ? fail(error, "%s", reader.problem) : is_good;
}

bool pprof_is_likely(const void *head, size_t size) {
    enum {
        ENOUGH_FIELDS = 4
    };
    struct byte_cursor cursor = {head, size, false};
    for (int i = 0; i < ENOUGH_FIELDS; i++) {
        struct protobuf_field field;
        if (!protobuf_read_field(&cursor, &field) || field.number == 0 ||
            field.number > PPROF_LAST_FIELD)
            return false;
        bool holds_bytes = field.number <= PPROF_STRING || field.number == PPROF_PERIOD_TYPE;
        if (field.has_bytes != holds_bytes && field.number != PPROF_COMMENT)
            return false;
    }
    /* Small ids and sizes, and the key of every first field, are bytes that text does not have. */
    const unsigned char *bytes = head;
    for (size_t i = 0; i < smaller(size, (size_t)(cursor.at - bytes) + 64); i++)
        if (bytes[i] > 0 && bytes[i] < '\t')
            return true;
    return false;
}
