/* The first byte of each line of the input says how much of the previous line it keeps. */
#include "output/gzip_writer.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/output/gunzip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct buffer packed = {0}, whole = {0}, line = {0};
    struct sink sink = sink_to_buffer(&packed);
    struct gzip_writer *writer = gzip_writer_create(NULL, &sink);
    for (size_t at = 0; at < size;) {
        size_t shared = line.size * data[at++] / UINT8_MAX;
        const uint8_t *end = memchr(data + at, '\n', size - at);
        size_t added = end ? (size_t)(end - data) + 1 - at : size - at;
        buffer_truncate(&line, shared);
        buffer_append(&line, data + at, added);
        REQUIRE(gzip_writer_add(writer, line.data, line.size, shared));
        buffer_append(&whole, line.data, line.size);
        at += added;
    }
    REQUIRE(gzip_writer_finish(writer) && unpacks_to(&packed, whole.data, whole.size));
    gzip_writer_destroy(writer);
    buffer_free(&packed);
    buffer_free(&whole);
    buffer_free(&line);
    return 0;
}
