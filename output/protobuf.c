#include "output/protobuf.h"

enum wire_type {
    VARINT = 0,
    FIXED_64 = 1,
    BYTES = 2,
    FIXED_32 = 5,
};

enum {
    MAX_VARINT_SIZE = 10
};

void protobuf_append_varint(struct buffer *message, uint64_t value) {
    if (message->capacity - message->size <= MAX_VARINT_SIZE &&
        !buffer_reserve(message, MAX_VARINT_SIZE))
        return;
    char *at = message->data + message->size;
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    *at = '\0';
    message->size = (size_t)(at - message->data);
}

void protobuf_append_number(struct buffer *message, unsigned field, uint64_t value) {
    if (value == 0)
        return;
    protobuf_append_varint(message, field << 3 | VARINT);
    protobuf_append_varint(message, value);
}

void protobuf_append_bytes(struct buffer *message, unsigned field, const void *bytes, size_t size) {
    protobuf_append_varint(message, field << 3 | BYTES);
    protobuf_append_varint(message, size);
    buffer_append(message, bytes, size);
}

void protobuf_move_message(struct buffer *message, unsigned field, struct buffer *inner) {
    protobuf_append_bytes(message, field, inner->data, inner->size);
    message->failed |= inner->failed;
    buffer_truncate(inner, 0);
}

static bool give_up(struct protobuf_cursor *cursor) {
    cursor->failed = true;
    cursor->left = 0;
    return false;
}

uint64_t protobuf_read_varint(struct protobuf_cursor *cursor) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->left > 0; shift += 7) {
        unsigned char byte = *cursor->at++;
        cursor->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return give_up(cursor);
}

bool protobuf_read_field(struct protobuf_cursor *cursor, struct protobuf_field *field) {
    if (cursor->left == 0)
        return false;
    uint64_t key = protobuf_read_varint(cursor);
    unsigned type = key & 7;
    *field =
        (struct protobuf_field){.number = key >> 3, .has_bytes = type == BYTES, .bytes = *cursor};
    if (type == VARINT) {
        field->value = protobuf_read_varint(cursor);
        field->bytes.left -= cursor->left;
        return !cursor->failed;
    }
    if (type != BYTES && type != FIXED_64 && type != FIXED_32)
        return give_up(cursor);
    uint64_t size = type == BYTES ? protobuf_read_varint(cursor) : type == FIXED_64 ? 8 : 4;
    field->value = type == BYTES ? size : 0;
    if (cursor->failed || size > cursor->left)
        return give_up(cursor);
    field->bytes = (struct protobuf_cursor){cursor->at, size, false};
    cursor->at += size;
    cursor->left -= size;
    return true;
}
