/* A message's fields may come in any order, so each string, function and location is written when
 * a sample first needs it, and nothing is kept but their ids. */
#include "output/pprof.h"

#include "output/frame_name.h"
#include "output/gzip_writer.h"
#include "output/pprof_fields.h"
#include "output/protobuf.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    PIECE_SIZE = 32 * 1024,
    ONLY_MAPPING = 1,
    MAX_LABELS = 64,
};

struct label {
    uint32_t key;
    uint32_t text;
};

/* What a frame has become; zeros until a sample needs it. */
struct written_frame {
    uint32_t location;
    struct label labels[2];
};

struct pprof_writer {
    const struct profile *profile;
    const struct metadata *metadata;
    struct pprof_slice *slice;
    struct sink *gzip;
    size_t flushed_size;
    struct buffer out, message, inner, locations, text;

    /* Serves as a set: its texts are the strings, and its frames the functions. */
    struct profile *names;
    uint32_t *string_of_text;
    size_t known_texts, text_capacity;
    uint32_t string_count, function_count, location_count;
    struct written_frame *frames;
    uint32_t truncated_location;

    struct label labels[MAX_LABELS]; /* the tags, and then those of the current sample */
    size_t tag_count, label_count;
    bool has_samples_column;
    uint64_t scale;
};

static uint32_t add_string(struct pprof_writer *writer, const char *text, size_t size) {
    size_t limit = writer->slice->max_text_size;
    if (limit > 0 && size > limit)
        for (size = limit; size > 0 && (text[size] & 0xc0) == 0x80;)
            size--;
    protobuf_append_bytes(&writer->out, PPROF_STRING, text, size);
    return writer->string_count++;
}

static uint32_t add_word(struct pprof_writer *writer, const char *word) {
    return add_string(writer, word, strlen(word));
}

static uint32_t string_of_text(struct pprof_writer *writer, uint32_t text) {
    if (text == PROFILE_NONE || !array_reserve(&writer->string_of_text, &writer->text_capacity,
                                               (size_t)text + 1, sizeof(uint32_t))) {
        writer->out.failed = true;
        return 0;
    }
    while (writer->known_texts <= text)
        writer->string_of_text[writer->known_texts++] = 0;
    if (text != PROFILE_EMPTY_TEXT && !writer->string_of_text[text])
        writer->string_of_text[text] = add_word(writer, profile_text(writer->names, text));
    return writer->string_of_text[text];
}

static uint32_t shared_string(struct pprof_writer *writer, const char *text, size_t size) {
    return string_of_text(writer, profile_intern_text(writer->names, text, size));
}

/* pprof finds sources by path: `java/util/Map$Entry.getKey` is in `java/util/Map.java`. */
static const char *java_source_path(struct buffer *path, const char *name, size_t size,
                                    const char *file) {
    const char *signature = memchr(name, '(', size);
    const char *method = memrchr(name, '.', signature ? (size_t)(signature - name) : size);
    if (!method || strchr(file, '/'))
        return file;
    const char *inner = memchr(name, '$', (size_t)(method - name));
    size_t class_end = (size_t)((inner ? inner : method) - name);
    size_t package_end = class_end;
    while (package_end > 0 && name[package_end - 1] != '/' && name[package_end - 1] != '.')
        package_end--;
    if (!*file && (package_end == class_end || memmem(name, size, "$$", 2)))
        return file;
    buffer_truncate(path, 0);
    for (size_t i = 0; i < (*file ? package_end : class_end); i++)
        buffer_append_byte(path, name[i] == '.' ? '/' : name[i]);
    buffer_append_text(path, *file ? file : ".java");
    return path->failed ? file : path->data;
}

/* With no system name, pprof shows the name as it is and does not try to simplify it. */
static uint32_t function_of(struct pprof_writer *writer, const char *name, size_t size,
                            const char *file) {
    uint32_t id = profile_intern(writer->names, name, size, KIND_JAVA, file, 0);
    if (id == PROFILE_NONE) {
        writer->out.failed = true;
    } else if (id > writer->function_count) {
        struct profile_frame function = profile_frames(writer->names)[id];
        struct buffer *message = &writer->inner;
        protobuf_append_number(message, FUNCTION_ID, writer->function_count = id);
        protobuf_append_number(message, FUNCTION_NAME, string_of_text(writer, function.name));
        protobuf_append_number(message, FUNCTION_FILE, string_of_text(writer, function.file));
        protobuf_move_message(&writer->out, PPROF_FUNCTION, message);
    }
    return id;
}

static uint32_t add_location(struct pprof_writer *writer, uint32_t function, uint32_t line) {
    protobuf_append_number(&writer->message, LOCATION_ID, ++writer->location_count);
    protobuf_append_number(&writer->message, LOCATION_MAPPING, ONLY_MAPPING);
    protobuf_append_number(&writer->inner, LINE_FUNCTION, function);
    protobuf_append_number(&writer->inner, LINE_NUMBER, line);
    protobuf_move_message(&writer->message, LOCATION_LINE, &writer->inner);
    protobuf_move_message(&writer->out, PPROF_LOCATION, &writer->message);
    return writer->location_count;
}

static uint32_t location_of(struct pprof_writer *writer, uint32_t id) {
    if (writer->frames[id].location)
        return writer->frames[id].location;
    const struct profile_frame *frame = &profile_frames(writer->profile)[id];
    const char *name = profile_text(writer->profile, frame->name);
    const char *file = profile_text(writer->profile, frame->file);
    struct frame_name parsed = frame_name_parse(name, strlen(name));
    if (kind_is_java(frame->kind))
        file = java_source_path(&writer->text, name, parsed.method_size, file);
    uint32_t function = function_of(writer, name, parsed.method_size, file);
    return writer->frames[id].location =
               add_location(writer, function, frame->line ? frame->line : parsed.line);
}

static uint32_t truncated_location(struct pprof_writer *writer) {
    static const char name[] = "[truncated]";
    if (!writer->truncated_location)
        writer->truncated_location =
            add_location(writer, function_of(writer, name, strlen(name), NULL), 0);
    return writer->truncated_location;
}

static struct label make_label(struct pprof_writer *writer, const char *key, size_t key_size,
                               const char *text, const char *text_end) {
    uint32_t key_string = shared_string(writer, key, key_size);
    return (struct label){key_string, shared_string(writer, text, (size_t)(text_end - text))};
}

/* `[name tid=123]`, `[name virtual]` or `[key=value]`. */
static void make_labels(struct pprof_writer *writer, uint32_t frame, bool is_thread) {
    struct label *labels = writer->frames[frame].labels;
    const char *name = profile_frame_name(writer->profile, frame);
    const char *end = strchr(name, '\0') - 1;
    if (*name++ != '[' || *end != ']')
        return;
    const char *equals = strchr(name, '=');
    if (is_thread) {
        const char *space = strrchr(name, ' ');
        const char *id = space ? space + 1 : name;
        id += strncmp(id, "tid=", 4) == 0 ? 4 : 0;
        labels[0] = make_label(writer, THREAD_ID_LABEL, strlen(THREAD_ID_LABEL), id, end);
        if (space)
            labels[1] = make_label(writer, THREAD_LABEL, strlen(THREAD_LABEL), name, space);
    } else if (equals && equals > name && equals + 1 < end) {
        labels[0] = make_label(writer, name, (size_t)(equals - name), equals + 1, end);
    }
}

/* False for a frame that stays one. That includes a label whose key the sample has already. */
static bool add_labels(struct pprof_writer *writer, uint32_t frame) {
    uint32_t kind = profile_frames(writer->profile)[frame].kind;
    size_t limit = writer->slice->max_labels ? writer->slice->max_labels : MAX_LABELS;
    if ((kind != KIND_THREAD && kind != KIND_LABEL) ||
        writer->label_count + (kind == KIND_THREAD ? 2 : 1) > smaller(limit, MAX_LABELS - 1))
        return false;
    const struct label *labels = writer->frames[frame].labels;
    if (!labels[0].key)
        make_labels(writer, frame, kind == KIND_THREAD);
    for (size_t i = 0; i < writer->label_count; i++)
        if (writer->labels[i].key == labels[0].key || writer->labels[i].key == labels[1].key)
            return false;
    for (size_t i = 0; i < 2 && labels[i].key; i++)
        writer->labels[writer->label_count++] = labels[i];
    return labels[0].key != 0;
}

static void collect_stack(struct pprof_writer *writer, uint32_t leaf) {
    const struct profile_node *nodes = profile_nodes(writer->profile);
    uint32_t max_depth = writer->slice->max_depth ? writer->slice->max_depth : UINT32_MAX;
    uint32_t depth = 0;
    uint32_t outermost = 0;
    writer->label_count = writer->tag_count;
    for (uint32_t id = leaf; id != PROFILE_ROOT; id = nodes[id].parent) {
        if (id != leaf && add_labels(writer, nodes[id].frame))
            continue;
        outermost = nodes[id].frame;
        if (++depth < max_depth)
            varint_append(&writer->locations, location_of(writer, outermost));
    }
    if (depth >= max_depth)
        varint_append(&writer->locations, depth > max_depth ? truncated_location(writer)
                                                            : location_of(writer, outermost));
}

static void write_sample(struct pprof_writer *writer, uint32_t node) {
    collect_stack(writer, node);
    protobuf_move_message(&writer->message, SAMPLE_LOCATIONS, &writer->locations);
    uint64_t count = profile_nodes(writer->profile)[node].count;
    if (writer->has_samples_column)
        varint_append(&writer->inner, smaller(count, INT64_MAX));
    varint_append(&writer->inner,
                  count > INT64_MAX / writer->scale ? INT64_MAX : count * writer->scale);
    protobuf_move_message(&writer->message, SAMPLE_VALUES, &writer->inner);
    for (size_t i = 0; i < writer->label_count; i++) {
        protobuf_append_number(&writer->inner, LABEL_KEY, writer->labels[i].key);
        protobuf_append_number(&writer->inner, LABEL_TEXT, writer->labels[i].text);
        protobuf_move_message(&writer->message, SAMPLE_LABEL, &writer->inner);
    }
    protobuf_move_message(&writer->out, PPROF_SAMPLE, &writer->message);
}

static void write_type(struct pprof_writer *writer, enum pprof_field field, const char *type,
                       const char *unit) {
    protobuf_append_number(&writer->message, VALUE_TYPE_TYPE, add_word(writer, type));
    protobuf_append_number(&writer->message, VALUE_TYPE_UNIT, add_word(writer, unit));
    protobuf_move_message(&writer->out, field, &writer->message);
}

/* The words are those of Go's own profiles, which every tool that reads pprof knows. */
static void write_types(struct pprof_writer *writer) {
    const struct metadata *metadata = writer->metadata;
    /* No two types may have one name. */
    bool is_named = *metadata->event &&
                    (metadata->unit != UNIT_INTERVALS || strcmp(metadata->event, "samples") != 0);
    const char *event = is_named ? metadata->event : "cpu";
    uint64_t period = metadata->interval > 0 ? (uint64_t)metadata->interval : 0;
    writer->has_samples_column = metadata->unit == UNIT_INTERVALS && period > 0;
    writer->scale = writer->has_samples_column ? period : 1;
    if (metadata->unit == UNIT_UNKNOWN && *metadata->event && period > 0) { /* as page-faults */
        write_type(writer, PPROF_SAMPLE_TYPE, event, "count");
        write_type(writer, PPROF_PERIOD_TYPE, event, "count");
    } else if (metadata->unit == UNIT_UNKNOWN && *metadata->event && *metadata->other_unit) {
        write_type(writer, PPROF_SAMPLE_TYPE, event,
                   strcmp(event, metadata->other_unit) == 0 ? "count" : metadata->other_unit);
    } else if (metadata->unit == UNIT_BYTES) {
        bool is_alloc = !*metadata->event || strcmp(event, "alloc") == 0;
        const char *type = strcmp(event, "live") == 0 ? "inuse_space" : event;
        write_type(writer, PPROF_SAMPLE_TYPE, is_alloc ? "alloc_space" : type, "bytes");
        write_type(writer, PPROF_PERIOD_TYPE, "space", "bytes");
    } else if (metadata->unit == UNIT_NANOSECONDS && strcmp(event, "lock") == 0) {
        write_type(writer, PPROF_SAMPLE_TYPE, "delay", "nanoseconds");
        write_type(writer, PPROF_PERIOD_TYPE, "contentions", "count");
        period = 1;
    } else {
        if (metadata->unit != UNIT_NANOSECONDS)
            write_type(writer, PPROF_SAMPLE_TYPE, "samples", "count");
        if (metadata->unit != UNIT_NANOSECONDS && !writer->has_samples_column)
            return;
        write_type(writer, PPROF_SAMPLE_TYPE, event, "nanoseconds");
        write_type(writer, PPROF_PERIOD_TYPE, event, "nanoseconds");
    }
    protobuf_append_number(&writer->out, PPROF_PERIOD, period);
}

/* Says that there is nothing left to symbolise. */
static void write_mapping(struct pprof_writer *writer) {
    const char *service = writer->metadata->service;
    struct buffer *message = &writer->message;
    protobuf_append_number(message, MAPPING_ID, ONLY_MAPPING);
    protobuf_append_number(message, MAPPING_FILE, add_word(writer, *service ? service : "java"));
    protobuf_append_number(message, MAPPING_HAS_FUNCTIONS, true);
    protobuf_append_number(message, MAPPING_HAS_FILES, true);
    protobuf_append_number(message, MAPPING_HAS_LINES, true);
    protobuf_move_message(&writer->out, PPROF_MAPPING, message);
}

static void write_metadata(struct pprof_writer *writer) {
    struct buffer lines = {0};
    metadata_format(writer->metadata, &lines);
    writer->out.failed |= lines.failed;
    char *rest = lines.failed ? NULL : lines.data;
    for (const char *line; (line = strsep(&rest, "\n")) && *line;) {
        buffer_truncate(&writer->text, 0);
        buffer_printf(&writer->text, METADATA_COMMENT "%s", line);
        protobuf_append_number(&writer->out, PPROF_COMMENT,
                               add_string(writer, writer->text.data, writer->text.size));
    }
    buffer_free(&lines);

    const char *key, *value;
    for (size_t cursor = 0; writer->tag_count < MAX_LABELS / 2 &&
                            metadata_next_tag(writer->metadata, &cursor, &key, &value);) {
        uint32_t key_string = shared_string(writer, key, strlen(key));
        writer->labels[writer->tag_count++] = (struct label){key_string, add_word(writer, value)};
    }
}

static bool flush(struct pprof_writer *writer) {
    struct buffer *out = &writer->out;
    if (out->failed || writer->text.failed || !sink_write(writer->gzip, out->data, out->size))
        return false;
    writer->flushed_size += out->size;
    buffer_truncate(out, 0);
    return true;
}

static bool is_full(const struct pprof_writer *writer, uint32_t stacks) {
    const struct pprof_slice *slice = writer->slice;
    return stacks > 0 &&
           (stacks == slice->max_stacks ||
            (slice->max_size > 0 && writer->flushed_size + writer->out.size >= slice->max_size));
}

static bool write_message(struct pprof_writer *writer) {
    const struct metadata *metadata = writer->metadata;
    add_word(writer, "");
    write_types(writer);
    write_mapping(writer);
    protobuf_append_number(&writer->out, PPROF_TIME, (uint64_t)metadata->start);
    protobuf_append_number(&writer->out, PPROF_DURATION, (uint64_t)metadata_duration(metadata));
    if (!writer->slice->omits_metadata)
        write_metadata(writer);

    uint32_t *node = &writer->slice->next_node;
    for (uint32_t stacks = 0; *node < profile_node_count(writer->profile); ++*node) {
        if (profile_nodes(writer->profile)[*node].count == 0)
            continue;
        if (is_full(writer, stacks++))
            break;
        write_sample(writer, *node);
        if (writer->out.size >= PIECE_SIZE && !flush(writer))
            return false;
    }
    return flush(writer);
}

bool pprof_write(const struct profile *profile, struct pprof_slice *slice, struct sink *sink) {
    struct pprof_slice whole = {0};
    struct pprof_writer writer = {
        .profile = profile,
        .metadata = profile_metadata(profile),
        .slice = slice ? slice : &whole,
        .gzip = gzip_writer_open(NULL, sink),
        .names = profile_create(),
        .frames = calloc(profile_frame_count(profile), sizeof(struct written_frame))};
    if (writer.gzip && (!writer.names || !writer.frames || !write_message(&writer)))
        sink_fail(writer.gzip, ENOMEM);
    gzip_writer_close(writer.gzip);
    profile_destroy(writer.names);
    free(writer.frames);
    free(writer.string_of_text);
    buffer_free(&writer.out);
    buffer_free(&writer.message);
    buffer_free(&writer.inner);
    buffer_free(&writer.locations);
    buffer_free(&writer.text);
    return !sink->failure;
}
