#include "output/input_stream.h"

#include "output/gzip_writer.h"

#define ZLIB_CONST

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum {
    PIECE_SIZE = 128 * 1024,
};

enum position {
    AT_START,
    IN_PLAIN_INPUT,
    IN_MEMBER,
    AFTER_MEMBER,
    BEFORE_PART, /* a member's header has been read, and holds metadata */
    AT_END,
};

struct input_stream {
    const struct reading *reading;
    enum position position;
    bool is_drained;
    uint64_t read_size;
    uint64_t unpacked_size;
    z_stream zlib; /* its next_in and avail_in serve plain input too */
    gz_header header;
    unsigned char extra[UINT16_MAX];
    unsigned char packed[PIECE_SIZE];
    unsigned char unpacked[PIECE_SIZE];
};

struct input_stream *input_stream_create(const struct reading *reading) {
    struct input_stream *stream = malloc(sizeof *stream);
    if (!stream)
        return NULL;
    memset(stream, 0, offsetof(struct input_stream, extra));
    stream->reading = reading;
    if (inflateInit2(&stream->zlib, GZIP_WINDOW_BITS) != Z_OK) {
        free(stream);
        return NULL;
    }
    return stream;
}

void input_stream_destroy(struct input_stream *stream) {
    if (stream)
        inflateEnd(&stream->zlib);
    free(stream);
}

static ssize_t read_some(struct input_stream *stream, unsigned char *bytes, size_t size) {
    const struct reading *reading = stream->reading;
    if (reading->descriptor >= 0)
        return TEMP_FAILURE_RETRY(read(reading->descriptor, bytes, size));
    size = smaller(size, reading->size - stream->read_size);
    if (size > 0)
        memcpy(bytes, (const char *)reading->bytes + stream->read_size, size);
    return (ssize_t)size;
}

/* Leaves nothing available only at the end of the input. */
static bool refill(struct input_stream *stream, struct error *error) {
    if (stream->zlib.avail_in > 0)
        return true;
    stream->zlib.next_in = stream->packed;
    while (!stream->is_drained && stream->zlib.avail_in < PIECE_SIZE) {
        ssize_t size = read_some(stream, stream->packed + stream->zlib.avail_in,
                                 PIECE_SIZE - stream->zlib.avail_in);
        if (size < 0)
            return fail(error, "%s", strerror(errno));
        stream->is_drained = size == 0;
        stream->zlib.avail_in += (uInt)size;
        stream->read_size += (uint64_t)size;
    }
    return true;
}

static bool inflate_some(struct input_stream *stream, int flush, struct error *error) {
    if (!refill(stream, error))
        return false;
    int result = inflate(&stream->zlib, flush);
    if (result == Z_STREAM_END)
        stream->position = AFTER_MEMBER;
    else if (result == Z_BUF_ERROR)
        return fail(error, "the gzip data is cut short");
    else if (result == Z_MEM_ERROR)
        return fail(error, "out of memory");
    else if (result != Z_OK)
        return fail(error, "the gzip data is damaged (%s)",
                    stream->zlib.msg ? stream->zlib.msg : "unknown cause");
    return true;
}

static const unsigned char *find_metadata(const struct input_stream *stream, size_t *size) {
    const unsigned char *at = stream->extra;
    size_t left = stream->header.extra ? stream->header.extra_len : 0;
    while (left >= GZIP_SUBFIELD_HEADER_SIZE) {
        *size = at[2] | (size_t)at[3] << 8;
        if (*size > left - GZIP_SUBFIELD_HEADER_SIZE)
            break;
        if (memcmp(at, GZIP_METADATA_ID, 2) == 0)
            return at + GZIP_SUBFIELD_HEADER_SIZE;
        at += GZIP_SUBFIELD_HEADER_SIZE + *size;
        left -= GZIP_SUBFIELD_HEADER_SIZE + *size;
    }
    return NULL;
}

static bool read_member_header(struct input_stream *stream, struct error *error) {
    inflateReset(&stream->zlib);
    stream->header = (gz_header){.extra = stream->extra, .extra_max = sizeof stream->extra};
    inflateGetHeader(&stream->zlib, &stream->header);
    while (!stream->header.done)
        if (!inflate_some(stream, Z_BLOCK, error))
            return false;
    size_t size;
    stream->position = find_metadata(stream, &size) ? BEFORE_PART : IN_MEMBER;
    return true;
}

/* Zeros may pad a file to a whole block. */
static bool find_next_member(struct input_stream *stream, struct error *error) {
    for (;; stream->zlib.next_in++, stream->zlib.avail_in--) {
        if (!refill(stream, error))
            return false;
        if (stream->zlib.avail_in == 0) {
            stream->position = AT_END;
            return true;
        }
        if (*stream->zlib.next_in == 0x1f)
            return read_member_header(stream, error);
        if (*stream->zlib.next_in != 0)
            return fail(error, "something else follows the gzip data");
    }
}

bool input_stream_begin_part(struct input_stream *stream, struct metadata *metadata,
                             struct error *error) {
    if (stream->position == AT_START) {
        if (!refill(stream, error))
            return false;
        stream->position = IN_PLAIN_INPUT;
        stream->zlib.next_out = stream->unpacked;
        if (stream->zlib.avail_in >= 2 && memcmp(stream->packed, "\x1f\x8b", 2) == 0 &&
            !read_member_header(stream, error))
            return false;
    }
    size_t size = 0;
    const unsigned char *text = NULL;
    if (stream->position == BEFORE_PART) {
        stream->position = IN_MEMBER;
        text = find_metadata(stream, &size);
    }
    return metadata_parse(metadata, (const char *)text, size, error);
}

bool input_stream_next(struct input_stream *stream, const char **bytes, size_t *size,
                       struct error *error) {
    z_stream *zlib = &stream->zlib;
    if (stream->position == IN_PLAIN_INPUT) {
        if (!refill(stream, error))
            return false;
        *bytes = (const char *)zlib->next_in;
        *size = zlib->avail_in;
        zlib->avail_in = 0;
    } else {
        zlib->next_out = stream->unpacked;
        zlib->avail_out = PIECE_SIZE;
        while (zlib->avail_out > 0 && stream->position != AT_END && stream->position != BEFORE_PART)
            if (stream->position == IN_MEMBER ? !inflate_some(stream, Z_NO_FLUSH, error)
                                              : !find_next_member(stream, error))
                return false;
        *bytes = (const char *)stream->unpacked;
        *size = PIECE_SIZE - zlib->avail_out;
    }
    stream->unpacked_size += *size;
    return true;
}

bool input_stream_has_more_parts(const struct input_stream *stream) {
    return stream->position == BEFORE_PART;
}

uint64_t input_stream_packed_size(const struct input_stream *stream) {
    return stream->read_size - stream->zlib.avail_in;
}

uint64_t input_stream_unpacked_size(const struct input_stream *stream) {
    return stream->unpacked_size;
}
