/* The little of protocol buffers' wire format that pprof needs. Not signal-safe. */
#pragma once

#include "support/varint.h"

/* Leaves out a 0, which is what a missing field means. */
void protobuf_append_number(struct buffer *message, unsigned field, uint64_t value);
void protobuf_append_bytes(struct buffer *message, unsigned field, const void *bytes, size_t size);
/* Empties `inner`, and passes on its failure. */
void protobuf_move_message(struct buffer *message, unsigned field, struct buffer *inner);

struct protobuf_field {
    uint64_t number;
    bool has_bytes;
    uint64_t value;           /* of a number; the declared size of bytes */
    struct byte_cursor bytes; /* the content of bytes, or the encoding of a varint */
};

/* False at the end, and on a failure. */
bool protobuf_read_field(struct byte_cursor *cursor, struct protobuf_field *field);
