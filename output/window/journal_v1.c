#include "output/window/journal_v1.h"

#include "output/samples/record.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
    HEADER_SIZE = 8, /* of a record: the payload's size, then its checksum */
    SEAL_SIZE = HEADER_SIZE + 1,
    TYPE_CHECKPOINT = 1,
    TYPE_SEAL = 2,
    /* More than a whole payload ends in. */
    TORN_ZEROS = 8,
    /* Many small frames that name one huge text would otherwise take quadratic time. */
    NAME_BYTES_FOR_EACH_BYTE = 4096,
};

struct text {
    const char *bytes;
    size_t size;
};

struct decoded_node {
    uint32_t id; /* in the profile */
    uint64_t count;
};

/* The buffers are arrays, indexed by the journal's ids. */
struct decoder {
    struct profile *profile;
    struct text metadata;
    struct buffer texts, frames, nodes;
    uint64_t name_budget;
    bool is_out_of_memory;
};

static struct text read_text(struct byte_cursor *payload) {
    size_t size = varint_read(payload);
    const char *bytes = (const char *)byte_cursor_take(payload, size);
    return bytes ? (struct text){bytes, size} : (struct text){"", 0};
}

static const void *read_reference(struct byte_cursor *payload, const struct buffer *array,
                                  size_t item_size) {
    return array->data + varint_read_up_to(payload, array->size / item_size - 1) * item_size;
}

/* `is_made` is whether there was memory for the item itself. */
static bool add(struct decoder *decoder, struct buffer *array, const void *item, size_t size,
                bool is_made) {
    buffer_append(array, item, size);
    decoder->is_out_of_memory |= array->failed || !is_made;
    return !decoder->is_out_of_memory;
}

static bool read_name(struct decoder *decoder, struct byte_cursor *payload) {
    struct text text = read_text(payload);
    return add(decoder, &decoder->texts, &text, sizeof text, true);
}

static bool read_frame(struct decoder *decoder, struct byte_cursor *payload) {
    const struct text *name = read_reference(payload, &decoder->texts, sizeof *name);
    const struct text *file = read_reference(payload, &decoder->texts, sizeof *file);
    uint32_t line = (uint32_t)varint_read_up_to(payload, UINT32_MAX);
    uint64_t kind = varint_read_up_to(payload, UINT32_MAX);
    if (__builtin_sub_overflow(decoder->name_budget, name->size + file->size,
                               &decoder->name_budget))
        return false;
    char *file_name = strndup(file->bytes, file->size);
    uint32_t frame = file_name
                         ? profile_intern(decoder->profile, name->bytes, name->size,
                                          kind < KIND_COUNT ? kind : KIND_UNKNOWN, file_name, line)
                         : PROFILE_NONE;
    free(file_name);
    return add(decoder, &decoder->frames, &frame, sizeof frame, frame != PROFILE_NONE);
}

static bool read_node(struct decoder *decoder, struct byte_cursor *payload) {
    const struct decoded_node *nodes = (void *)decoder->nodes.data;
    size_t count = decoder->nodes.size / sizeof *nodes;
    size_t distance = varint_read_up_to(payload, count);
    const uint32_t *frame = read_reference(payload, &decoder->frames, sizeof *frame);
    if (distance == 0 || nodes[count - distance].id == PROFILE_OVERFLOW)
        return false;
    struct decoded_node node = {profile_child(decoder->profile, nodes[count - distance].id, *frame),
                                0};
    return add(decoder, &decoder->nodes, &node, sizeof node, node.id != PROFILE_OVERFLOW);
}

static bool read_list(struct decoder *decoder, struct byte_cursor *payload,
                      bool (*read_item)(struct decoder *, struct byte_cursor *)) {
    for (size_t left = varint_read_up_to(payload, payload->left); left > 0; left--)
        if (!read_item(decoder, payload) || payload->failed)
            return false;
    return !payload->failed;
}

static bool read_checkpoint(struct decoder *decoder, struct byte_cursor *payload) {
    decoder->metadata = read_text(payload);
    if (!read_list(decoder, payload, read_name) || !read_list(decoder, payload, read_frame) ||
        !read_list(decoder, payload, read_node))
        return false;
    struct decoded_node *nodes = (void *)decoder->nodes.data;
    size_t last = decoder->nodes.size / sizeof *nodes - 1;
    for (size_t id = PROFILE_ROOT, step; (step = varint_read_up_to(payload, last - id)) != 0;) {
        id += step;
        nodes[id].count = varint_read(payload);
    }
    return !payload->failed;
}

static bool has_checksum(const unsigned char *record, size_t size) {
    return crc32_z(0, record + HEADER_SIZE, size) == word_at(record + 4);
}

/* No checksum covers a record's size, so one that reaches past the end may be wrong rather than
 * torn. It is if another checkpoint follows, or if the payload is whole without that size. */
static bool has_wrong_size(struct byte_cursor file) {
    static const char mark[] = "version=1\n"; /* starts each checkpoint's metadata */
    size_t size = file.left - HEADER_SIZE;
    size_t own = HEADER_SIZE + smaller(size, strlen(mark)); /* into the record's own mark */
    return memmem(file.at + own, file.left - own, mark, strlen(mark)) ||
           (size > 0 && has_checksum(file.at, size)) ||
           (size > SEAL_SIZE && has_checksum(file.at, size - SEAL_SIZE));
}

/* False at the end of what can be used. */
static bool take_record(struct byte_cursor *file, struct byte_cursor *payload,
                        struct journal_summary *summary) {
    if (file->left < HEADER_SIZE)
        return false;
    size_t size = word_at(file->at), end = HEADER_SIZE + size;
    if (end > file->left) {
        summary->damaged = has_wrong_size(*file);
        return false;
    }
    if (size == 0 || !has_checksum(file->at, size)) {
        size_t zeros = end - TORN_ZEROS;
        summary->damaged = !is_all_zero(file->at + zeros, file->left - zeros);
        return false;
    }
    *payload = (struct byte_cursor){.at = file->at + HEADER_SIZE, .left = size};
    byte_cursor_take(file, end);
    return true;
}

static bool read_records(struct decoder *decoder, struct byte_cursor file,
                         struct journal_summary *summary) {
    const struct decoded_node first_nodes[] = {{PROFILE_ROOT, 0}, {PROFILE_OVERFLOW, 0}};
    if (!add(decoder, &decoder->texts, &(struct text){"", 0}, sizeof(struct text), true) ||
        !add(decoder, &decoder->frames, &(uint32_t){0}, sizeof(uint32_t), true) ||
        !add(decoder, &decoder->nodes, first_nodes, sizeof first_nodes, decoder->profile))
        return false;
    for (struct byte_cursor payload; take_record(&file, &payload, summary);) {
        uint64_t type = varint_read(&payload);
        if (type == TYPE_CHECKPOINT && !read_checkpoint(decoder, &payload))
            return false;
        summary->checkpoints += type == TYPE_CHECKPOINT;
        summary->is_all_sealed |= type == TYPE_SEAL;
    }
    return true;
}

static bool finish(struct decoder *decoder, struct error *error) {
    const struct decoded_node *nodes = (void *)decoder->nodes.data;
    for (size_t i = 0; i < decoder->nodes.size / sizeof *nodes; i++)
        if (nodes[i].count > 0)
            profile_add(decoder->profile, nodes[i].id, nodes[i].count);
    return metadata_parse(profile_metadata(decoder->profile), decoder->metadata.bytes,
                          decoder->metadata.size, error);
}

struct profile *journal_v1_decode(struct byte_cursor records, struct journal_summary *summary,
                                  struct error *error) {
    struct decoder decoder = {.profile = profile_create(),
                              .name_budget = (uint64_t)records.left * NAME_BYTES_FOR_EACH_BYTE};
    bool is_decoded = false;
    if (read_records(&decoder, records, summary))
        is_decoded = finish(&decoder, error);
    else if (decoder.is_out_of_memory)
        fail(error, "out of memory");
    else
        fail(error, "checkpoint %zu of the journal is malformed", summary->checkpoints + 1);
    buffer_free(&decoder.texts);
    buffer_free(&decoder.frames);
    buffer_free(&decoder.nodes);
    if (is_decoded)
        return decoder.profile;
    profile_destroy(decoder.profile);
    return NULL;
}
