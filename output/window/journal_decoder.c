#include "output/profile.h"
#include "output/window/journal_format.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LARGEST_JOURNAL = 1 << 30,
    /* Many small frames that name one huge text would otherwise take quadratic time. */
    NAME_BYTES_FOR_EACH_BYTE = 4096,
};

/* A read past the end, or a value out of range, sets `bad` and gives 0. */
struct payload {
    const unsigned char *at;
    const unsigned char *end;
    bool bad;
};

struct text {
    const char *bytes;
    size_t size;
};

struct decoded_node {
    uint32_t id; /* in the profile */
    uint64_t count;
};

/* The arrays are indexed by the journal's ids. */
struct decoder {
    struct profile *profile;
    struct text metadata;
    struct text *texts;
    size_t text_count, text_capacity;
    uint32_t *frames;
    size_t frame_count, frame_capacity;
    struct decoded_node *nodes;
    size_t node_count, node_capacity;
    struct buffer source_file;
    uint64_t name_budget;
    bool out_of_memory;
};

static uint64_t reject(struct payload *payload) {
    payload->bad = true;
    payload->at = payload->end;
    return 0;
}

static uint64_t take_number(struct payload *payload, uint64_t most) {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && payload->at < payload->end; shift += 7) {
        unsigned char byte = *payload->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number <= most ? number : reject(payload);
    }
    return reject(payload);
}

/* The length of a list or a text, whose items each take at least a byte. */
static size_t take_length(struct payload *payload) {
    uint64_t length = take_number(payload, UINT32_MAX);
    return length <= (size_t)(payload->end - payload->at) ? length : reject(payload);
}

static struct text take_text(struct payload *payload) {
    size_t size = take_length(payload);
    payload->at += size;
    return (struct text){(const char *)payload->at - size, size};
}

static bool run_out_of_memory(struct decoder *decoder) {
    decoder->out_of_memory = true;
    return false;
}

static bool add_text(struct decoder *decoder, struct text text) {
    if (!array_reserve(&decoder->texts, &decoder->text_capacity, decoder->text_count + 1,
                       sizeof text))
        return run_out_of_memory(decoder);
    decoder->texts[decoder->text_count++] = text;
    return true;
}

static bool add_frame(struct decoder *decoder, uint32_t frame) {
    if (frame == PROFILE_NONE || !array_reserve(&decoder->frames, &decoder->frame_capacity,
                                                decoder->frame_count + 1, sizeof frame))
        return run_out_of_memory(decoder);
    decoder->frames[decoder->frame_count++] = frame;
    return true;
}

static bool add_node(struct decoder *decoder, uint32_t id) {
    if (!array_reserve(&decoder->nodes, &decoder->node_capacity, decoder->node_count + 1,
                       sizeof *decoder->nodes))
        return run_out_of_memory(decoder);
    decoder->nodes[decoder->node_count++] = (struct decoded_node){id, 0};
    return true;
}

static bool take_name(struct decoder *decoder, struct payload *payload) {
    return add_text(decoder, take_text(payload));
}

static bool take_frame(struct decoder *decoder, struct payload *payload) {
    struct text name = decoder->texts[take_number(payload, decoder->text_count - 1)];
    struct text file = decoder->texts[take_number(payload, decoder->text_count - 1)];
    uint32_t line = take_number(payload, UINT32_MAX);
    uint64_t kind = take_number(payload, UINT32_MAX);
    if (name.size + file.size > decoder->name_budget)
        return false;
    decoder->name_budget -= name.size + file.size;

    buffer_truncate(&decoder->source_file, 0);
    buffer_append(&decoder->source_file, file.bytes, file.size);
    if (decoder->source_file.failed)
        return run_out_of_memory(decoder);
    return add_frame(decoder, profile_intern(decoder->profile, name.bytes, name.size,
                                             kind < KIND_COUNT ? kind : KIND_UNKNOWN,
                                             file.size ? decoder->source_file.data : NULL, line));
}

static bool take_node(struct decoder *decoder, struct payload *payload) {
    size_t distance = take_number(payload, decoder->node_count);
    uint32_t frame = decoder->frames[take_number(payload, decoder->frame_count - 1)];
    if (distance == 0)
        return false;
    uint32_t parent = decoder->nodes[decoder->node_count - distance].id;
    if (parent == PROFILE_OVERFLOW)
        return false;
    uint32_t id = profile_child(decoder->profile, parent, frame);
    return id == PROFILE_OVERFLOW ? run_out_of_memory(decoder) : add_node(decoder, id);
}

static bool take_list(struct decoder *decoder, struct payload *payload,
                      bool (*take_item)(struct decoder *, struct payload *)) {
    for (size_t left = take_length(payload); left > 0 && !payload->bad; left--)
        if (!take_item(decoder, payload))
            return false;
    return !payload->bad;
}

static bool take_counts(struct decoder *decoder, struct payload *payload) {
    size_t node = PROFILE_ROOT, step;
    while ((step = take_number(payload, decoder->node_count - 1 - node)) != 0) {
        node += step;
        decoder->nodes[node].count = take_number(payload, UINT64_MAX);
    }
    return !payload->bad;
}

static bool take_checkpoint(struct decoder *decoder, struct payload *payload) {
    decoder->metadata = take_text(payload);
    return take_list(decoder, payload, take_name) && take_list(decoder, payload, take_frame) &&
           take_list(decoder, payload, take_node) && take_counts(decoder, payload);
}

static uint32_t word_at(const unsigned char *at) {
    uint32_t word;
    memcpy(&word, at, sizeof word);
    return le32toh(word);
}

/* Steps over a record whose bytes are all there. The payload is bad if its checksum is wrong. */
static bool take_record(struct payload *file, struct payload *record) {
    size_t left = file->end - file->at;
    uint32_t size = left >= RECORD_HEADER_SIZE ? word_at(file->at) : 0;
    if (size == 0 || size > left - RECORD_HEADER_SIZE)
        return false;
    const unsigned char *start = file->at + RECORD_HEADER_SIZE;
    *record = (struct payload){start, start + size,
                               record_checksum(start, size) != word_at(file->at + sizeof size)};
    file->at = record->end;
    return true;
}

static bool take_records(struct decoder *decoder, struct payload *file,
                         struct journal_summary *summary) {
    struct payload record;
    while (take_record(file, &record)) {
        if (record.bad) {
            summary->damaged = take_record(file, &record) && !record.bad;
            break;
        }
        uint64_t type = take_number(&record, UINT64_MAX);
        if (type == RECORD_SEAL) {
            summary->sealed = true;
        } else if (type == RECORD_CHECKPOINT) {
            if (!take_checkpoint(decoder, &record))
                return false;
            summary->checkpoints++;
        }
    }
    return true;
}

static bool begin(struct decoder *decoder) {
    decoder->profile = profile_create();
    if (!decoder->profile)
        return run_out_of_memory(decoder);
    return add_text(decoder, (struct text){"", 0}) &&
           add_frame(decoder, profile_nodes(decoder->profile)[PROFILE_OVERFLOW].frame) &&
           add_node(decoder, PROFILE_ROOT) && add_node(decoder, PROFILE_OVERFLOW);
}

static bool finish(struct decoder *decoder, const struct journal_summary *summary,
                   struct error *error) {
    for (size_t i = 0; i < decoder->node_count; i++)
        if (decoder->nodes[i].count > 0)
            profile_add(decoder->profile, decoder->nodes[i].id, decoder->nodes[i].count);
    if (summary->checkpoints == 0)
        return true;
    struct metadata *metadata = profile_metadata(decoder->profile);
    if (!metadata_parse(metadata, decoder->metadata.bytes, decoder->metadata.size, error))
        return false;
    metadata->recovered = 1;
    return true;
}

bool journal_has_magic(const void *bytes, size_t size) {
    return size >= JOURNAL_MAGIC_SIZE && memcmp(bytes, JOURNAL_MAGIC, JOURNAL_MAGIC_SIZE) == 0;
}

/* The header may be torn like any other part. */
static bool take_header(struct payload *file, struct error *error) {
    size_t size = file->end - file->at;
    if (size > 0 && memcmp(file->at, JOURNAL_MAGIC, smaller(size, JOURNAL_MAGIC_SIZE)) != 0)
        return fail(error, "it is not a journal");
    if (size >= JOURNAL_HEADER_SIZE && word_at(file->at + JOURNAL_MAGIC_SIZE) != JOURNAL_VERSION)
        return fail(error, "it is a journal of version %u, which needs a newer sampler",
                    word_at(file->at + JOURNAL_MAGIC_SIZE));
    file->at += smaller(size, JOURNAL_HEADER_SIZE);
    return true;
}

struct profile *journal_decode(const void *bytes, size_t size, struct journal_summary *summary,
                               struct error *error) {
    const unsigned char *start = size > 0 ? bytes : "";
    struct payload file = {start, start + size, false};
    struct journal_summary found = {0};
    struct decoder decoder = {.name_budget = (uint64_t)size * NAME_BYTES_FOR_EACH_BYTE};
    bool decoded = false;
    if (!take_header(&file, error))
        goto done;
    if (begin(&decoder) && take_records(&decoder, &file, &found))
        decoded = finish(&decoder, &found, error);
    else if (decoder.out_of_memory)
        fail(error, "out of memory");
    else
        fail(error, "checkpoint %zu of the journal is malformed", found.checkpoints + 1);
done:
    free(decoder.texts);
    free(decoder.frames);
    free(decoder.nodes);
    buffer_free(&decoder.source_file);
    if (summary)
        *summary = found;
    if (!decoded && decoder.profile)
        profile_destroy(decoder.profile);
    return decoded ? decoder.profile : NULL;
}

static bool read_all(int file, struct buffer *bytes, struct error *error) {
    struct stat status;
    if (fstat(file, &status) != 0)
        return fail(error, "%s", strerror(errno));
    if (status.st_size > LARGEST_JOURNAL)
        return fail(error, "a journal is at most %d MiB", LARGEST_JOURNAL >> 20);
    size_t size = status.st_size;
    if (!buffer_reserve(bytes, size))
        return fail(error, "out of memory");
    while (bytes->size < size) {
        ssize_t got = pread(file, bytes->data + bytes->size, size - bytes->size, bytes->size);
        if (got > 0)
            bytes->size += got;
        else if (got == 0)
            break;
        else if (errno != EINTR)
            return fail(error, "%s", strerror(errno));
    }
    return true;
}

struct profile *journal_read(int file, struct journal_summary *summary, struct error *error) {
    struct buffer bytes = {0};
    struct profile *profile = NULL;
    if (read_all(file, &bytes, error))
        profile = journal_decode(bytes.data, bytes.size, summary, error);
    buffer_free(&bytes);
    return profile;
}
