#include "output/gzip_writer.h"

#include <stdlib.h>
#include <zlib.h>

struct gzip_writer {
    struct sink *sink;
    z_stream stream;
    gz_header header;
    struct buffer extra;
    unsigned char piece[32 * 1024];
};

struct gzip_writer *gzip_writer_create(const struct metadata *metadata, struct sink *sink) {
    struct gzip_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return NULL;
    writer->sink = sink;
    buffer_append_text(&writer->extra, GZIP_METADATA_ID "..");
    if (metadata)
        metadata_format(metadata, &writer->extra);
    if (writer->extra.failed ||
        deflateInit2(&writer->stream, 1, Z_DEFLATED, 31, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
        gzip_writer_destroy(writer);
        return NULL;
    }
    writer->extra.data[2] = (char)(writer->extra.size - 4);
    writer->extra.data[3] = (char)((writer->extra.size - 4) >> 8);
    writer->header = (gz_header){
        .extra = (Bytef *)writer->extra.data, .extra_len = (uInt)writer->extra.size, .os = 3};
    if (metadata)
        deflateSetHeader(&writer->stream, &writer->header);
    return writer;
}

static bool pump(struct gzip_writer *writer, int flush) {
    do {
        writer->stream.next_out = writer->piece;
        writer->stream.avail_out = sizeof writer->piece;
        deflate(&writer->stream, flush);
        sink_write(writer->sink, writer->piece, sizeof writer->piece - writer->stream.avail_out);
    } while (writer->stream.avail_out == 0);
    return !writer->sink->failure;
}

bool gzip_writer_add(struct gzip_writer *writer, const void *bytes, size_t size, size_t shared) {
    (void)shared;
    writer->stream.next_in = (Bytef *)bytes;
    writer->stream.avail_in = (uInt)size;
    return pump(writer, Z_NO_FLUSH);
}

bool gzip_writer_finish(struct gzip_writer *writer) {
    return pump(writer, Z_FINISH);
}

void gzip_writer_destroy(struct gzip_writer *writer) {
    if (!writer)
        return;
    deflateEnd(&writer->stream);
    buffer_free(&writer->extra);
    free(writer);
}
