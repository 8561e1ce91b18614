#include "output/jfr/chunk.h"

#include "output/jfr/encoding.h"
#include "output/jfr/types.h"
#include "support/clock.h"

#include <endian.h>
#include <errno.h>

enum {
    MAJOR_VERSION = 2,
    HAS_COMPRESSED_NUMBERS = 1,
};

/* Big-endian. */
struct __attribute__((packed)) header {
    char magic[4];
    uint16_t major_version, minor_version;
    uint64_t size, constants_offset, metadata_offset;
    uint64_t start, duration, start_tick, ticks_a_second;
    uint32_t features;
};

static size_t size_of_events(const struct jfr_chunk *chunk) {
    return chunk->events.size + chunk->wall_samples.size + chunk->last_wall_sample.size;
}

static void write_part(struct sink *sink, const struct buffer *part) {
    if (part->failed)
        sink_fail(sink, ENOMEM);
    else if (part->size > 0)
        sink_write(sink, part->data, part->size);
}

/* Ticks are nanoseconds since 1970 in every chunk, as the JDK keeps to the first chunk's clock. */
void jfr_chunk_write(struct jfr_chunk *chunk, int64_t end) {
    struct buffer constants = {0}, size_of_constants = {0};
    if (chunk->metadata.size == 0)
        jfr_append_metadata(&chunk->metadata);
    jfr_constants_move(chunk->constants, &constants, chunk->size_limit / 2);
    jfr_append_record_size(&size_of_constants, constants.size);
    size_t constants_offset = sizeof(struct header) + size_of_events(chunk);
    size_t metadata_offset = constants_offset + size_of_constants.size + constants.size;
    struct header header = {
        .magic = "FLR",
        .major_version = htobe16(MAJOR_VERSION),
        .size = htobe64(metadata_offset + chunk->metadata.size),
        .constants_offset = htobe64(constants_offset),
        .metadata_offset = htobe64(metadata_offset),
        .start = htobe64(chunk->start),
        .duration = htobe64((uint64_t)end - (uint64_t)chunk->start),
        .start_tick = htobe64(chunk->start),
        .ticks_a_second = htobe64(SECOND),
        .features = htobe32(HAS_COMPRESSED_NUMBERS),
    };
    sink_write(chunk->sink, &header, sizeof header);
    struct buffer *parts[] = {&chunk->events, &chunk->wall_samples, &chunk->last_wall_sample,
                              &size_of_constants, &constants};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        write_part(chunk->sink, parts[i]);
        buffer_free(parts[i]);
    }
    write_part(chunk->sink, &chunk->metadata);
    chunk->start = end;
}

void jfr_chunk_make_room(struct jfr_chunk *chunk, int64_t time) {
    if (size_of_events(chunk) + jfr_constants_size(chunk->constants) >= chunk->size_limit)
        jfr_chunk_write(chunk, sooner(later(time, chunk->start), chunk->end));
}

void jfr_chunk_free(struct jfr_chunk *chunk) {
    jfr_constants_destroy(chunk->constants);
    buffer_free(&chunk->metadata);
    buffer_free(&chunk->events);
    buffer_free(&chunk->wall_samples);
    buffer_free(&chunk->last_wall_sample);
    buffer_free(&chunk->body);
}
