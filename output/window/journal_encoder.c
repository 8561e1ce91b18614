#include "output/window/journal_encoder.h"

#include "output/window/journal_format.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_NUMBER = 10
};

static void put_number(struct buffer *bytes, uint64_t number) {
    if (bytes->capacity - bytes->size <= LONGEST_NUMBER && !buffer_reserve(bytes, LONGEST_NUMBER))
        return;
    char *at = bytes->data + bytes->size;
    for (; number >= 0x80; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    *at = '\0';
    bytes->size = at - bytes->data;
}

static void put_text(struct buffer *bytes, const char *text, size_t size) {
    put_number(bytes, size);
    buffer_append(bytes, text, size);
}

static size_t begin_record(struct buffer *bytes, enum record_type type) {
    size_t start = bytes->size;
    buffer_append(bytes, (char[RECORD_HEADER_SIZE]){0}, RECORD_HEADER_SIZE);
    put_number(bytes, type);
    return start;
}

static void end_record(struct buffer *bytes, size_t start) {
    size_t size = bytes->size - start - RECORD_HEADER_SIZE;
    bytes->failed |= size > UINT32_MAX;
    if (bytes->failed)
        return;
    char *record = bytes->data + start;
    uint32_t header[] = {htole32(size),
                         htole32(record_checksum(record + RECORD_HEADER_SIZE, size))};
    memcpy(record, header, sizeof header);
}

static void begin_journal(struct journal_encoder *encoder, struct buffer *bytes) {
    uint32_t version = htole32(JOURNAL_VERSION);
    buffer_append(bytes, JOURNAL_MAGIC, JOURNAL_MAGIC_SIZE);
    buffer_append(bytes, &version, sizeof version);
    encoder->text_count = PROFILE_EMPTY_TEXT + 1;
    encoder->frame_count = PROFILE_FIRST_FRAME;
    encoder->node_count = PROFILE_FIRST_NODE;
}

static void put_metadata(struct buffer *bytes, const struct profile *profile) {
    struct buffer text = {0};
    metadata_format(profile_metadata(profile), &text);
    put_text(bytes, text.data, text.size);
    bytes->failed |= text.failed;
    buffer_free(&text);
}

static void put_growth(struct buffer *bytes, struct journal_encoder *encoder,
                       const struct profile *profile) {
    uint32_t texts = profile_text_count(profile);
    put_number(bytes, texts - encoder->text_count);
    for (uint32_t id = encoder->text_count; id < texts; id++)
        put_text(bytes, profile_text(profile, id), profile_text_size(profile, id));

    uint32_t frames = profile_frame_count(profile);
    put_number(bytes, frames - encoder->frame_count);
    for (uint32_t id = encoder->frame_count; id < frames; id++) {
        const struct profile_frame *frame = &profile_frames(profile)[id];
        put_number(bytes, frame->name);
        put_number(bytes, frame->file);
        put_number(bytes, frame->line);
        put_number(bytes, frame->kind);
    }

    uint32_t nodes = profile_node_count(profile);
    const struct profile_node *node = profile_nodes(profile);
    put_number(bytes, nodes - encoder->node_count);
    for (uint32_t id = encoder->node_count; id < nodes; id++) {
        put_number(bytes, id - node[id].parent);
        put_number(bytes, node[id].frame);
    }
    encoder->text_count = texts;
    encoder->frame_count = frames;
    encoder->node_count = nodes;
}

/* `changing` is the profile if only its recounted nodes need a look, and otherwise NULL. */
static uint32_t next_candidate(struct profile *changing, uint32_t id) {
    return changing ? profile_take_recounted(changing, id) : id + 1;
}

/* `known` is NULL if the journal has no counts yet and will get no further checkpoint. */
static bool put_counts(struct buffer *bytes, uint64_t *known, const struct profile *profile,
                       struct profile *changing) {
    const struct profile_node *nodes = profile_nodes(profile);
    uint32_t node_count = profile_node_count(profile);
    uint32_t previous = PROFILE_ROOT;
    for (uint32_t id = PROFILE_ROOT; (id = next_candidate(changing, id)) < node_count;) {
        if (nodes[id].count == (known ? known[id] : 0))
            continue;
        put_number(bytes, id - previous);
        put_number(bytes, nodes[id].count);
        previous = id;
        if (known)
            known[id] = nodes[id].count;
    }
    put_number(bytes, 0);
    return previous != PROFILE_ROOT;
}

static bool put_checkpoint(struct buffer *bytes, struct journal_encoder *encoder,
                           const struct profile *profile, struct profile *changing) {
    bool has_grown = profile_text_count(profile) != encoder->text_count ||
                     profile_frame_count(profile) != encoder->frame_count ||
                     profile_node_count(profile) != encoder->node_count;
    if (!journal_encoder_has_begun(encoder))
        begin_journal(encoder, bytes);
    size_t start = begin_record(bytes, RECORD_CHECKPOINT);
    put_metadata(bytes, profile);
    put_growth(bytes, encoder, profile);
    bool has_counted = put_counts(bytes, encoder->counts, profile, changing);
    end_record(bytes, start);
    return has_grown || has_counted;
}

static bool extends_journal(const struct journal_encoder *encoder, const struct profile *profile) {
    return profile_text_count(profile) >= encoder->text_count &&
           profile_frame_count(profile) >= encoder->frame_count &&
           profile_node_count(profile) >= encoder->node_count;
}

bool journal_encode(struct journal_encoder *encoder, struct profile *profile,
                    struct buffer *bytes) {
    size_t nodes = profile_node_count(profile);
    if (!extends_journal(encoder, profile) ||
        !array_reserve(&encoder->counts, &encoder->capacity, nodes, sizeof *encoder->counts)) {
        bytes->failed = true;
        return true;
    }
    memset(encoder->counts + encoder->node_count, 0,
           (nodes - encoder->node_count) * sizeof *encoder->counts);
    return put_checkpoint(bytes, encoder, profile,
                          journal_encoder_has_begun(encoder) ? profile : NULL);
}

void journal_encoder_reset(struct journal_encoder *encoder) {
    free(encoder->counts);
    *encoder = (struct journal_encoder){0};
}

void journal_encode_whole(const struct profile *profile, struct buffer *bytes) {
    put_checkpoint(bytes, &(struct journal_encoder){0}, profile, NULL);
}

void journal_encode_seal(struct buffer *bytes) {
    end_record(bytes, begin_record(bytes, RECORD_SEAL));
}
