#include "output/otlp/tables.h"

#include "output/dictionary.h"
#include "output/otlp/fields.h"
#include "output/otlp/resource.h"
#include "output/protobuf.h"
#include "output/samples/fold.h"
#include "support/utf8.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

struct table {
    struct dictionary entries;
    uint32_t first_index; /* of those entries; the earlier ones are forgotten */
    size_t moved;
};

struct otlp_tables {
    struct table all[TABLE_END];
    size_t pending_size;
    bool has_begun;
    uint32_t max_depth;
    struct buffer entry, inner, locations;

    const struct profile *tree;
    struct spelling spelling;
    /* By the log's ids; 0 until they are needed. They share one allocation. */
    uint32_t *stack_indexes, *location_indexes;
    size_t index_count;
};

struct otlp_tables *otlp_tables_create(uint32_t max_depth) {
    struct otlp_tables *tables = calloc(1, sizeof *tables);
    if (!tables)
        return NULL;
    tables->max_depth = max_depth ? max_depth : UINT32_MAX;
    for (enum otlp_table which = TABLE_MAPPINGS; which < TABLE_END; which++)
        tables->all[which].first_index = 1;
    return tables;
}

void otlp_tables_destroy(struct otlp_tables *tables) {
    if (!tables)
        return;
    for (enum otlp_table which = TABLE_MAPPINGS; which < TABLE_END; which++)
        dictionary_free(&tables->all[which].entries);
    buffer_free(&tables->entry);
    buffer_free(&tables->inner);
    buffer_free(&tables->locations);
    free(tables->stack_indexes);
    free(tables);
}

bool otlp_tables_use_log(struct otlp_tables *tables, const struct sample_log *log) {
    tables->tree = sample_log_stacks(log);
    tables->spelling = sample_log_tables(log).spelling;
    size_t nodes = profile_node_count(tables->tree);
    tables->index_count = nodes + profile_frame_count(tables->tree);
    free(tables->stack_indexes);
    if (!(tables->stack_indexes = calloc(tables->index_count, sizeof(uint32_t))))
        return false;
    tables->location_indexes = tables->stack_indexes + nodes;
    return true;
}

static uint32_t take_entry(struct otlp_tables *tables, enum otlp_table which) {
    enum {
        FIELD_OVERHEAD = 4
    };
    struct table *table = &tables->all[which];
    size_t count = table->entries.count, size = tables->entry.size;
    if (size == 0 && !tables->entry.failed)
        return 0;
    uint32_t number = dictionary_take(&table->entries, &tables->entry);
    if (number == count)
        tables->pending_size += size + FIELD_OVERHEAD;
    return table->first_index + number;
}

static uint32_t string_index(struct otlp_tables *tables, const char *text, size_t size) {
    utf8_append_printable(&tables->entry, text, size);
    return take_entry(tables, TABLE_STRINGS);
}

uint32_t otlp_string(struct otlp_tables *tables, const char *text) {
    return string_index(tables, text, strlen(text));
}

/* Its value is in `inner`. */
static uint32_t take_attribute(struct otlp_tables *tables, const char *key, size_t key_size) {
    uint32_t name = string_index(tables, key, key_size);
    protobuf_append_number(&tables->entry, PAIR_KEY, name);
    protobuf_move_message(&tables->entry, PAIR_VALUE, &tables->inner);
    return take_entry(tables, TABLE_ATTRIBUTES);
}

uint32_t otlp_text_attribute(struct otlp_tables *tables, const char *key, size_t key_size,
                             const char *text, size_t size) {
    otlp_append_text_value(&tables->inner, text, size);
    return take_attribute(tables, key, key_size);
}

uint32_t otlp_number_attribute(struct otlp_tables *tables, const char *key, uint64_t number) {
    otlp_append_number_value(&tables->inner, number);
    return take_attribute(tables, key, strlen(key));
}

static uint32_t frame_type_attribute(struct otlp_tables *tables, enum profile_kind kind) {
    static const char key[] = "profile.frame.type";
    const char *type = kind == KIND_KERNEL                       ? "kernel"
                       : kind == KIND_NATIVE || kind == KIND_CPP ? "native"
                                                                 : "jvm";
    return otlp_text_attribute(tables, key, strlen(key), type, strlen(type));
}

static uint32_t add_location(struct otlp_tables *tables, const char *name, const char *file,
                             uint32_t line, enum profile_kind kind) {
    uint32_t type = frame_type_attribute(tables, kind);
    uint32_t name_index = otlp_string(tables, *name ? name : "[unknown]");
    uint32_t file_index = otlp_string(tables, file);
    protobuf_append_number(&tables->entry, FUNCTION_NAME, name_index);
    protobuf_append_number(&tables->entry, FUNCTION_FILE, file_index);
    protobuf_append_number(&tables->inner, LINE_FUNCTION, take_entry(tables, TABLE_FUNCTIONS));
    protobuf_append_number(&tables->inner, LINE_NUMBER, line);
    protobuf_move_message(&tables->entry, LOCATION_LINE, &tables->inner);
    varint_append(&tables->inner, type);
    protobuf_move_message(&tables->entry, LOCATION_ATTRIBUTES, &tables->inner);
    return take_entry(tables, TABLE_LOCATIONS);
}

static uint32_t location_index(struct otlp_tables *tables, uint32_t id) {
    const struct profile_frame *frame = &profile_frames(tables->tree)[id];
    if (!tables->location_indexes[id])
        tables->location_indexes[id] =
            add_location(tables, profile_text(tables->tree, frame->name),
                         profile_text(tables->tree, frame->file), frame->line, frame->kind);
    return tables->location_indexes[id];
}

uint32_t otlp_stack(struct otlp_tables *tables, uint32_t leaf) {
    if (tables->stack_indexes[leaf])
        return tables->stack_indexes[leaf];
    const struct profile_node *nodes = profile_nodes(tables->tree);
    uint32_t depth = 0, outermost = 0;
    for (uint32_t id = leaf; id != PROFILE_ROOT; id = nodes[id].parent) {
        if (!spelling_shows_node(tables->spelling, tables->tree, &nodes[id]))
            continue;
        outermost = nodes[id].frame;
        if (++depth < tables->max_depth)
            varint_append(&tables->locations, location_index(tables, outermost));
    }
    if (depth == tables->max_depth)
        varint_append(&tables->locations, location_index(tables, outermost));
    else if (depth == 0 || depth > tables->max_depth)
        varint_append(&tables->locations,
                      add_location(tables, depth ? "[truncated]" : NO_FRAMES, "", 0, KIND_MARKER));
    protobuf_move_message(&tables->entry, STACK_LOCATIONS, &tables->locations);
    return tables->stack_indexes[leaf] = take_entry(tables, TABLE_STACKS);
}

uint32_t otlp_link(struct otlp_tables *tables, const struct log_span *span) {
    if (!span->id || !(span->trace.high | span->trace.low))
        return 0;
    uint64_t trace[] = {htobe64(span->trace.high), htobe64(span->trace.low)};
    uint64_t id = htobe64(span->id);
    protobuf_append_bytes(&tables->entry, LINK_TRACE, trace, sizeof trace);
    protobuf_append_bytes(&tables->entry, LINK_SPAN, &id, sizeof id);
    return take_entry(tables, TABLE_LINKS);
}

size_t otlp_tables_pending_size(const struct otlp_tables *tables) {
    return tables->pending_size;
}

static void forget(struct table *table) {
    table->first_index += (uint32_t)table->entries.count;
    table->moved = 0;
    dictionary_free(&table->entries);
}

static size_t memory_of(const struct otlp_tables *tables) {
    size_t size = 0;
    for (enum otlp_table which = TABLE_MAPPINGS; which < TABLE_END; which++)
        size += dictionary_size(&tables->all[which].entries);
    return size;
}

void otlp_tables_move(struct otlp_tables *tables, struct buffer *out, size_t memory_limit) {
    for (enum otlp_table which = TABLE_MAPPINGS; which < TABLE_END; which++) {
        struct table *table = &tables->all[which];
        out->failed |= table->entries.bytes.failed;
        if (!tables->has_begun)
            protobuf_append_bytes(out, which, "", 0);
        for (; table->moved < table->entries.count; table->moved++) {
            struct byte_cursor entry = dictionary_entry(&table->entries, table->moved);
            protobuf_append_bytes(out, which, entry.at, entry.left);
        }
    }
    tables->has_begun = true;
    tables->pending_size = 0;
    /* These two grow for as long as there are samples, and the others mostly do not. */
    if (memory_of(tables) > memory_limit) {
        forget(&tables->all[TABLE_STACKS]);
        forget(&tables->all[TABLE_LINKS]);
    }
    if (memory_of(tables) > memory_limit / 4 * 3)
        for (enum otlp_table which = TABLE_MAPPINGS; which < TABLE_END; which++)
            forget(&tables->all[which]);
}
