#include "output/gzip_writer.h"

#define ZLIB_CONST

#include <errno.h>
#include <stdlib.h>
#include <zlib.h>

/* Most of a line of stacks repeats the line before. So zlib is told to accept only the longest
 * match that it can code, and to index only short ones, which are the new ends of lines.
 * docs/formats.md has the measurements. */
enum {
    LEVEL = 2, /* greedy matching; 1 would mean fixed codes in zlib-ng */
    MEMORY_LEVEL = 6,
    GOOD_LENGTH = 4,
    LONGEST_INDEXED_MATCH = 32,
    NICE_LENGTH = 258,
    LONGEST_CHAIN = 16,

    PIECE_SIZE = 32 * 1024,
    OS_UNIX = 3,
};

struct gzip_writer {
    struct sink input;
    struct sink *output;
    z_stream zlib;
    gz_header header;
    struct buffer extra;
    unsigned char packed[PIECE_SIZE];
};

/* Returns an errno value, or 0. */
static int pack(struct gzip_writer *writer, int flush) {
    z_stream *zlib = &writer->zlib;
    for (int result = Z_OK; zlib->avail_in > 0 || (flush == Z_FINISH && result != Z_STREAM_END);) {
        result = deflate(zlib, flush);
        if (result != Z_OK && result != Z_STREAM_END)
            return EIO;
        if (zlib->avail_out > 0 && result != Z_STREAM_END)
            continue;
        if (!sink_write(writer->output, writer->packed, PIECE_SIZE - zlib->avail_out))
            return writer->output->failure;
        zlib->next_out = writer->packed;
        zlib->avail_out = PIECE_SIZE;
    }
    return 0;
}

static int write_packed(struct sink *input, const void *bytes, size_t size) {
    struct gzip_writer *writer = input->context;
    int failure = 0;
    for (writer->zlib.next_in = bytes; size > 0 && !failure;) {
        size -= writer->zlib.avail_in = (uInt)smaller(size, UINT32_MAX);
        failure = pack(writer, Z_NO_FLUSH);
    }
    return failure;
}

static bool set_header(struct gzip_writer *writer, const struct metadata *metadata) {
    struct buffer *extra = &writer->extra;
    buffer_append(extra, GZIP_METADATA_ID "\0", GZIP_SUBFIELD_HEADER_SIZE);
    metadata_format(metadata, extra);
    if (extra->failed)
        return false;
    size_t size = extra->size - GZIP_SUBFIELD_HEADER_SIZE;
    extra->data[2] = (char)size;
    extra->data[3] = (char)(size >> 8);
    writer->header =
        (gz_header){.os = OS_UNIX, .extra = (Bytef *)extra->data, .extra_len = (uInt)extra->size};
    return deflateSetHeader(&writer->zlib, &writer->header) == Z_OK;
}

struct sink *gzip_writer_open(const struct metadata *metadata, struct sink *output) {
    struct gzip_writer *writer = malloc(sizeof *writer);
    if (!writer) {
        sink_fail(output, ENOMEM);
        return NULL;
    }
    writer->input = (struct sink){.write = write_packed, .context = writer, .descriptor = -1};
    writer->output = output;
    writer->extra = (struct buffer){0};
    writer->zlib = (z_stream){.next_out = writer->packed, .avail_out = PIECE_SIZE};
    if (deflateInit2(&writer->zlib, LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) == Z_OK &&
        deflateTune(&writer->zlib, GOOD_LENGTH, LONGEST_INDEXED_MATCH, NICE_LENGTH,
                    LONGEST_CHAIN) == Z_OK &&
        (!metadata || set_header(writer, metadata)))
        return &writer->input;
    sink_fail(&writer->input, ENOMEM);
    gzip_writer_close(&writer->input);
    return NULL;
}

bool gzip_writer_close(struct sink *input) {
    if (!input)
        return false;
    struct gzip_writer *writer = input->context;
    bool is_good =
        sink_fail(writer->output, input->failure ? input->failure : pack(writer, Z_FINISH));
    deflateEnd(&writer->zlib);
    buffer_free(&writer->extra);
    free(writer);
    return is_good;
}
