#include "output/protobuf.h"

enum wire_type {
    VARINT = 0,
    FIXED_64 = 1,
    BYTES = 2,
    FIXED_32 = 5,
};

void protobuf_append_number(struct buffer *message, unsigned field, uint64_t value) {
    if (value == 0)
        return;
    varint_append(message, field << 3 | VARINT);
    varint_append(message, value);
}

void protobuf_append_bytes(struct buffer *message, unsigned field, const void *bytes, size_t size) {
    varint_append(message, field << 3 | BYTES);
    varint_append(message, size);
    buffer_append(message, bytes, size);
}

void protobuf_move_message(struct buffer *message, unsigned field, struct buffer *inner) {
    protobuf_append_bytes(message, field, inner->data, inner->size);
    message->failed |= inner->failed;
    buffer_truncate(inner, 0);
}

bool protobuf_read_field(struct byte_cursor *cursor, struct protobuf_field *field) {
    if (cursor->left == 0)
        return false;
    uint64_t key = varint_read(cursor);
    unsigned type = key & 7;
    *field =
        (struct protobuf_field){.number = key >> 3, .has_bytes = type == BYTES, .bytes = *cursor};
    if (type == VARINT) {
        field->value = varint_read(cursor);
        field->bytes.left -= cursor->left;
        return !cursor->failed;
    }
    if (type != BYTES && type != FIXED_64 && type != FIXED_32)
        return byte_cursor_fail(cursor);
    uint64_t size = type == BYTES ? varint_read(cursor) : type == FIXED_64 ? 8 : 4;
    field->value = type == BYTES ? size : 0;
    field->bytes = (struct byte_cursor){byte_cursor_take(cursor, size), size, false};
    return !cursor->failed;
}
