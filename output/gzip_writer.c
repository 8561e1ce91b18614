/* Most of a collapsed line repeats the line before, and the caller knows how much. zlib cannot be
 * told so, and finding it out again would take most of the time that the agent has for a sample.
 * So the matching is done here, and only the new end of each line is searched. */
#include "output/gzip_writer.h"

#include "output/deflate_blocks.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
    WINDOW_SIZE = 4 * DEFLATE_MAX_DISTANCE,
    HASH_BITS = 13,
    SHORT_KEY = 5,
    LONG_KEY = 24,
    SHORTEST_MATCH = 4,
    REMEMBERED_OF_MATCH = 6,
};

struct gzip_writer {
    uint32_t crc;
    uint64_t total_size;
    size_t previous_size;
    struct deflate_blocks blocks;
    /* Where each key last began, modulo 65,536. Stale entries only cost a comparison. */
    uint16_t short_keys[1 << HASH_BITS];
    uint16_t long_keys[1 << HASH_BITS];
    uint16_t window_start;
    size_t used;
    unsigned char window[WINDOW_SIZE + LONG_KEY];
};

struct match {
    size_t length;
    size_t distance;
};

static inline uint64_t load(const unsigned char *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

static inline size_t slot_of(uint64_t key) {
    return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HASH_BITS);
}

static inline uint16_t *short_slot(struct gzip_writer *writer, size_t at) {
    return &writer->short_keys[slot_of(load(writer->window + at) << (64 - 8 * SHORT_KEY))];
}

/* Names share their packages, so a short key mostly finds a poor match. */
static inline uint16_t *long_slot(struct gzip_writer *writer, size_t at) {
    const unsigned char *bytes = writer->window + at;
    return &writer->long_keys[slot_of(load(bytes) + 31 * load(bytes + LONG_KEY / 2 - 4) +
                                      1021 * load(bytes + LONG_KEY - 8))];
}

static inline uint16_t position(const struct gzip_writer *writer, size_t at) {
    return (uint16_t)(writer->window_start + at);
}

static inline void remember(struct gzip_writer *writer, size_t at) {
    *short_slot(writer, at) = *long_slot(writer, at) = position(writer, at);
}

static inline struct match try_slot(struct gzip_writer *writer, size_t at, uint16_t *slot) {
    size_t distance = (uint16_t)(position(writer, at) - *slot);
    *slot = position(writer, at);
    if (distance - 1 >= smaller(at, DEFLATE_MAX_DISTANCE))
        return (struct match){0};
    const unsigned char *bytes = writer->window + at;
    size_t limit = writer->used - at;
    size_t length = 0;
    for (; length < limit; length += sizeof(uint64_t)) {
        uint64_t difference = load(bytes + length) ^ load(bytes + length - distance);
        if (difference) {
            length += (size_t)__builtin_ctzll(difference) / 8;
            break;
        }
    }
    return (struct match){smaller(length, limit), distance};
}

static void add_match(struct gzip_writer *writer, struct match match) {
    while (match.length > 0) {
        size_t length = smaller(match.length, DEFLATE_MAX_MATCH);
        if (match.length > length && match.length - length < DEFLATE_MIN_MATCH)
            length -= DEFLATE_MIN_MATCH;
        deflate_blocks_add(&writer->blocks, length, match.distance);
        match.length -= length;
    }
}

static void add_literals(struct gzip_writer *writer, size_t start, size_t end) {
    for (; start < end; start++)
        deflate_blocks_add(&writer->blocks, writer->window[start], 0);
}

static void compress_from(struct gzip_writer *writer, size_t at) {
    const unsigned char *window = writer->window;
    size_t literals = at;
    while (at < writer->used) {
        struct match match = try_slot(writer, at, long_slot(writer, at));
        struct match other = try_slot(writer, at, short_slot(writer, at));
        if (other.length > match.length)
            match = other;
        if (match.length < SHORTEST_MATCH) {
            at++;
            continue;
        }
        for (size_t i = 1; i < smaller(match.length, REMEMBERED_OF_MATCH); i++)
            remember(writer, at + i);
        for (; at > larger(literals, match.distance) &&
               window[at - 1] == window[at - 1 - match.distance];
             at--)
            match.length++;
        add_literals(writer, literals, at);
        add_match(writer, match);
        literals = at += match.length;
    }
    add_literals(writer, literals, at);
}

static void slide(struct gzip_writer *writer) {
    size_t dropped = writer->used - DEFLATE_MAX_DISTANCE;
    memmove(writer->window, writer->window + dropped, DEFLATE_MAX_DISTANCE);
    writer->window_start = position(writer, dropped);
    writer->used = DEFLATE_MAX_DISTANCE;
}

bool gzip_writer_add(struct gzip_writer *writer, const void *bytes, size_t size, size_t shared) {
    struct match known = {shared, writer->previous_size};
    if (known.length < DEFLATE_MIN_MATCH || known.distance > DEFLATE_MAX_DISTANCE)
        known.length = 0;
    writer->previous_size = size;
    writer->total_size += size;
    for (const unsigned char *at = bytes; size > 0; known.length = 0) {
        size_t piece = smaller(size, WINDOW_SIZE - DEFLATE_MAX_DISTANCE);
        if (writer->used + piece > WINDOW_SIZE)
            slide(writer);
        writer->crc = (uint32_t)crc32(writer->crc, at, (uInt)piece);
        memcpy(writer->window + writer->used, at, piece);
        writer->used += piece;
        add_match(writer, known);
        compress_from(writer, writer->used - piece + known.length);
        at += piece;
        size -= piece;
    }
    return !writer->blocks.sink->failure;
}

static void append_little_endian(struct buffer *bytes, size_t value) {
    buffer_append_byte(bytes, (unsigned char)value);
    buffer_append_byte(bytes, (unsigned char)(value >> 8));
}

static bool write_header(const struct metadata *metadata, struct sink *sink) {
    enum {
        HAS_EXTRA_FIELD = 4,
        UNIX = 3
    };
    const unsigned char fixed[10] = {0x1f, 0x8b, Z_DEFLATED,
                                     metadata ? HAS_EXTRA_FIELD : 0, [9] = UNIX};
    struct buffer header = {0}, text = {0};
    buffer_append(&header, fixed, sizeof fixed);
    if (metadata) {
        metadata_format(metadata, &text);
        append_little_endian(&header, GZIP_SUBFIELD_HEADER_SIZE + text.size);
        buffer_append_text(&header, GZIP_METADATA_ID);
        append_little_endian(&header, text.size);
        buffer_append(&header, text.data, text.size);
    }
    bool has_memory = !header.failed && !text.failed;
    if (has_memory)
        sink_write(sink, header.data, header.size);
    buffer_free(&header);
    buffer_free(&text);
    return has_memory;
}

struct gzip_writer *gzip_writer_create(const struct metadata *metadata, struct sink *sink) {
    struct gzip_writer *writer = calloc(1, sizeof *writer);
    if (!writer || !write_header(metadata, sink)) {
        free(writer);
        return NULL;
    }
    writer->blocks.sink = sink;
    return writer;
}

bool gzip_writer_finish(struct gzip_writer *writer) {
    deflate_blocks_flush(&writer->blocks, true);
    uint32_t trailer[] = {htole32(writer->crc), htole32((uint32_t)writer->total_size)};
    return sink_write(writer->blocks.sink, trailer, sizeof trailer);
}

void gzip_writer_destroy(struct gzip_writer *writer) {
    free(writer);
}
