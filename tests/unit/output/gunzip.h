/* zlib as the judge of our own compressor. */
#pragma once

#include "support/buffer.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

static inline bool unpacks_to(const struct buffer *packed, const void *expected, size_t size) {
    unsigned char *bytes = malloc(size + 1);
    z_stream stream = {.next_in = (Bytef *)packed->data,
                       .avail_in = (uInt)packed->size,
                       .next_out = bytes,
                       .avail_out = (uInt)size + 1};
    bool is_same = bytes && inflateInit2(&stream, 16 + MAX_WBITS) == Z_OK &&
                   inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_in == 0 &&
                   stream.total_out == size && (size == 0 || memcmp(bytes, expected, size) == 0);
    inflateEnd(&stream);
    free(bytes);
    return is_same;
}
