/* The framing that .samples files and journals share: a preamble, and then records whose header and
 * payload each have a checksum. docs/samples-format.md has the layout. Not signal-safe. */
#pragma once

#include "support/error.h"
#include "support/varint.h"

enum {
    MAGIC_SIZE = 8,
    PREAMBLE_SIZE = MAGIC_SIZE + 4, /* the magic and a version */
    RECORD_HEADER_SIZE = 13,
    LARGEST_PAYLOAD = 256 << 20,
};

enum record_type {
    RECORD_DESCRIPTION = 1,
    RECORD_TABLES = 2,
    RECORD_CHECKPOINT = 3,
    RECORD_SEAL = 4,
};

enum packing {
    PACK_NEVER,
    PACK_QUICKLY,
    PACK_WELL,
};

struct record_header {
    uint32_t size; /* of the body, which follows */
    uint32_t checksum;
    uint8_t type;
};

/* Of 32 bits, little-endian. */
uint32_t word_at(const void *bytes);

void preamble_append(struct buffer *bytes, const char *magic, uint32_t version);
/* `bytes->failed` tells of a payload that has failed or is too large, and of a lack of memory. */
void record_append(struct buffer *bytes, enum record_type type, const struct buffer *payload,
                   enum packing packing);

/* Both are false if the checksum is wrong. */
bool record_read_header(const void *bytes, struct record_header *header);
bool record_is_intact(const struct record_header *header, const void *body);
/* The payload of an intact record, which lies in its body or in `scratch`. The cursor has failed if
 * the record is malformed, and so has `scratch` if there was no memory. */
struct byte_cursor record_payload(const struct record_header *header, const void *body,
                                  struct buffer *scratch);
