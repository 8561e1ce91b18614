#include "output/pprof.h"

#include "output/collapsed_parser.h"
#include "output/pprof_fields.h"
#include "output/pprof_pruning.h"
#include "output/protobuf.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_ENTRIES = 8 << 20,
    MAX_NODES = 64 << 20,
    /* Frames and bytes of text to go through: a small message can refer to a great many. */
    MAX_WORK = 1 << 30,
};

/* A string, or a function, location or mapping with its id. */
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
    struct table strings, functions, locations, mappings;
    struct numbers types[MAX_SAMPLE_TYPES], period_type;
    size_t type_count;
    struct chosen_type chosen;
    struct pruning pruning;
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

static struct entry *look_up(const struct table *table, uint64_t id) {
    if (id - 1 < table->count && table->entries[id - 1].id == id)
        return &table->entries[id - 1];
    return table->count == 0 ? NULL
                             : bsearch(&(struct entry){.id = id}, table->entries, table->count,
                                       sizeof(struct entry), compare_ids);
}

static struct entry *find_entry(struct pprof_reader *reader, const struct table *table,
                                uint64_t id) {
    struct entry *found = look_up(table, id);
    if (!found)
        reject(reader, DAMAGED);
    return found;
}

static void sort_table(struct table *table) {
    if (table->count > 0)
        qsort(table->entries, table->count, sizeof(struct entry), compare_ids);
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
        else if (field.number == PPROF_MAPPING)
            add_entry(reader, &reader->mappings, read_numbers(reader, field.bytes).of[MAPPING_ID],
                      field.bytes);
        else if (field.number == PPROF_PERIOD_TYPE)
            reader->period_type = read_numbers(reader, field.bytes);
        else if (field.number == PPROF_SAMPLE_TYPE && reader->type_count == MAX_SAMPLE_TYPES)
            reject(reader, TOO_LARGE);
        else if (field.number == PPROF_SAMPLE_TYPE)
            reader->types[reader->type_count++] = read_numbers(reader, field.bytes);
    }
    sort_table(&reader->functions);
    sort_table(&reader->locations);
    sort_table(&reader->mappings);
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

/* Good until `text` next changes. */
static const char *string_at(struct pprof_reader *reader, uint64_t index) {
    buffer_truncate(&reader->text, 0);
    append_string(reader, index);
    if (reader->text.failed)
        reject(reader, NO_MEMORY);
    return reader->problem ? "" : reader->text.data;
}

static struct value_type read_type(struct pprof_reader *reader, const struct numbers *numbers) {
    struct value_type type;
    snprintf(type.name, sizeof type.name, "%s", string_at(reader, numbers->of[VALUE_TYPE_TYPE]));
    snprintf(type.unit, sizeof type.unit, "%s", string_at(reader, numbers->of[VALUE_TYPE_UNIT]));
    return type;
}

/* For another program's file. */
static void infer_metadata(struct pprof_reader *reader, const char *event, struct buffer *events) {
    struct metadata *metadata = reader->metadata;
    const uint64_t *numbers = reader->numbers.of;
    struct sample_types types = {.count = reader->type_count,
                                 .default_column = reader->type_count - 1,
                                 .period_type = read_type(reader, &reader->period_type),
                                 .period = numbers[PPROF_PERIOD]};
    for (size_t i = 0; i < types.count; i++) {
        types.columns[i] = read_type(reader, &reader->types[i]);
        if (numbers[PPROF_DEFAULT_SAMPLE_TYPE] &&
            numbers[PPROF_DEFAULT_SAMPLE_TYPE] == reader->types[i].of[VALUE_TYPE_TYPE])
            types.default_column = i;
    }
    reader->chosen = sample_types_choose(&types, event, metadata);
    if (events && !sample_types_list(&types, events))
        reject(reader, NO_MEMORY);
    metadata->start = positive(numbers[PPROF_TIME]);
    metadata->duration = positive(numbers[PPROF_DURATION]);
    if (metadata->start > 0)
        metadata->end = positive((uint64_t)metadata->start + (uint64_t)metadata->duration);
}

static bool compile_pruning(struct pprof_reader *reader) {
    const uint64_t *numbers = reader->numbers.of;
    if (!numbers[PPROF_DROP_FRAMES] || !*string_at(reader, numbers[PPROF_DROP_FRAMES]))
        return !reader->problem;
    size_t keep_at = reader->text.size + 1;
    buffer_append_byte(&reader->text, '\0');
    append_string(reader, numbers[PPROF_KEEP_FRAMES]);
    const char *drop = reader->text.data;
    int failure =
        reader->text.failed ? ENOMEM : pruning_compile(&reader->pruning, drop, drop + keep_at);
    if (failure == EINVAL)
        metadata_set(reader->metadata, "notice.drop_frames",
                     "a pprof file asks to drop frames by a pattern that is not understood here, "
                     "so they were kept; 'go tool pprof -proto' applies it");
    return failure == ENOMEM ? reject(reader, NO_MEMORY) : !reader->problem;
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
    if (name_size == 0 && !text->failed)
        return;
    append_string(reader, function.of[FUNCTION_FILE]);
    if (!reader->problem)
        push_frame(reader,
                   text->failed
                       ? PROFILE_NONE
                       : profile_intern(reader->tally->profile, text->data, name_size, KIND_UNKNOWN,
                                        text->data + name_size, (uint32_t)line.of[LINE_NUMBER]));
}

/* Spelled as the agent does: the library, and the offset in its file. */
static void push_address(struct pprof_reader *reader, struct numbers location) {
    const struct entry *entry = look_up(&reader->mappings, location.of[LOCATION_MAPPING]);
    struct numbers mapping = {0};
    if (entry && spend(reader, entry->size))
        mapping = read_numbers(reader, cursor_of(entry));
    const char *path = string_at(reader, mapping.of[MAPPING_FILE]);
    const char *slash = strrchr(path, '/');
    size_t start = slash ? (size_t)(slash + 1 - path) : 0;
    uint64_t address = location.of[LOCATION_ADDRESS];
    struct buffer *text = &reader->text;
    if (path[start] && address >= mapping.of[MAPPING_START]) {
        buffer_printf(text, "+0x%" PRIx64,
                      address - mapping.of[MAPPING_START] + mapping.of[MAPPING_OFFSET]);
    } else {
        start = text->size;
        if (address)
            buffer_printf(text, "0x%" PRIx64, address);
    }
    if (!reader->problem)
        push_frame(reader, profile_intern(reader->tally->profile, text->data + start,
                                          text->size - start, KIND_NATIVE, NULL, 0));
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
    if (reader->depth == depth)
        push_address(reader, read_numbers(reader, cursor_of(location)));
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

static void append_label_value(struct pprof_reader *reader, const struct numbers *label) {
    if (label->of[LABEL_TEXT]) {
        append_string(reader, label->of[LABEL_TEXT]);
        return;
    }
    buffer_printf(&reader->text, "%" PRId64, (int64_t)label->of[LABEL_NUMBER]);
    uint64_t unit = label->of[LABEL_UNIT];
    if (unit && unit != label->of[LABEL_KEY] && !string_is(reader, unit, "")) {
        buffer_append_byte(&reader->text, ' ');
        append_string(reader, unit);
    }
}

static void push_label(struct pprof_reader *reader, const struct numbers *label) {
    buffer_truncate(&reader->text, 0);
    buffer_append_byte(&reader->text, '[');
    append_string(reader, label->of[LABEL_KEY]);
    buffer_append_byte(&reader->text, '=');
    append_label_value(reader, label);
    buffer_append_byte(&reader->text, ']');
    push_text(reader);
}

static void push_thread(struct pprof_reader *reader, uint64_t name, const struct numbers *id) {
    bool is_virtual = string_is(reader, id->of[LABEL_TEXT], VIRTUAL_THREAD_ID);
    buffer_truncate(&reader->text, 0);
    buffer_append_byte(&reader->text, '[');
    append_string(reader, name);
    buffer_append_text(&reader->text, name ? " " : "");
    buffer_append_text(&reader->text, is_virtual ? "" : "tid=");
    append_label_value(reader, id);
    buffer_append_byte(&reader->text, ']');
    push_text(reader);
}

static void push_labels(struct pprof_reader *reader, struct byte_cursor sample) {
    struct numbers thread = {0}, thread_id = {0};
    for (struct protobuf_field field; next_field(reader, &sample, &field);) {
        if (field.number != SAMPLE_LABEL)
            continue;
        struct numbers label = read_numbers(reader, field.bytes);
        uint64_t key = label.of[LABEL_KEY];
        bool has_value = label.of[LABEL_TEXT] || label.of[LABEL_NUMBER] || label.of[LABEL_UNIT];
        if (!has_value || !spend(reader, reader->metadata->others_size / 8) || is_tag(reader, key))
            continue;
        if (string_is(reader, key, THREAD_ID_LABEL))
            thread_id = label;
        else if (string_is(reader, key, THREAD_LABEL) && label.of[LABEL_TEXT])
            thread = label;
        else
            push_label(reader, &label);
    }
    if (thread_id.of[LABEL_KEY])
        push_thread(reader, thread.of[LABEL_TEXT], &thread_id);
    else if (thread.of[LABEL_KEY])
        push_label(reader, &thread);
}

static void prune_stack(struct pprof_reader *reader) {
    size_t count =
        pruning_count(&reader->pruning, reader->tally->profile, reader->stack, reader->depth);
    if (count == SIZE_MAX) {
        reject(reader, NO_MEMORY);
    } else if (count > 0) {
        reader->depth -= count;
        memmove(reader->stack, reader->stack + count, reader->depth * sizeof *reader->stack);
    }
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
            else if (column++ == reader->chosen.column)
                count = value;
        }
    if (column <= reader->chosen.column)
        reject(reader, DAMAGED);
    if (count > INT64_MAX)
        reject(reader, "the pprof data has negative counts, as a difference of two profiles does");
    if (__builtin_mul_overflow(count, reader->chosen.factor, &count))
        reject(reader, "a count is too large for 64 bits");
    prune_stack(reader);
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

static bool read_metadata(struct pprof_reader *reader, const char *event, struct buffer *events,
                          struct error *error) {
    collect_comments(reader);
    if (reader->text.failed)
        return reject(reader, NO_MEMORY);
    if (!metadata_parse(reader->metadata, reader->text.data, reader->text.size, error))
        return false;
    if (reader->text.size == 0)
        infer_metadata(reader, event, events);
    return !reader->problem;
}

bool pprof_decode(const void *bytes, size_t size, const char *event, struct pprof_result result,
                  struct error *error) {
    struct pprof_reader reader = {.message = {bytes, size, false},
                                  .tally = result.tally,
                                  .metadata = result.metadata,
                                  .chosen = {.column = 0, .factor = 1}};
    bool is_good = index_tables(&reader) && read_metadata(&reader, event, result.events, error) &&
                   compile_pruning(&reader) && read_samples(&reader, error);
    pruning_free(&reader.pruning);
    free(reader.mappings.entries);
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
