#include "output/samples/record.h"

#define ZLIB_CONST

#include <endian.h>
#include <string.h>
#include <zlib.h>

enum {
    /* Ends each body, so that the zeros which a power cut leaves are told from damage. */
    END_MARK = 0xff,
    LARGEST_RATIO = 1032, /* that DEFLATE can reach */
    MEMORY_LEVEL = 7,     /* less means short blocks, whose codes take as long to build as to use */
    CHECKED_HEADER_SIZE = RECORD_HEADER_SIZE - 4,
};

uint32_t word_at(const void *bytes) {
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return le32toh(word);
}

static void set_word(void *bytes, uint32_t word) {
    word = htole32(word);
    memcpy(bytes, &word, sizeof word);
}

static uint32_t checksum(const void *bytes, size_t size) {
    return (uint32_t)crc32_z(0, bytes, size);
}

void preamble_append(struct buffer *bytes, const char *magic, uint32_t version) {
    char preamble[PREAMBLE_SIZE];
    memcpy(preamble, magic, MAGIC_SIZE);
    set_word(preamble + MAGIC_SIZE, version);
    buffer_append(bytes, preamble, sizeof preamble);
}

static void append_deflated(struct buffer *bytes, const struct buffer *payload,
                            enum packing packing) {
    bool is_quick = packing == PACK_QUICKLY;
    z_stream zlib = {.next_in = (const Bytef *)payload->data, .avail_in = (uInt)payload->size};
    int result = deflateInit2(&zlib, is_quick ? 1 : 4, Z_DEFLATED, is_quick ? -12 : -MAX_WBITS,
                              MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    while (result == Z_OK && buffer_reserve(bytes, larger(zlib.avail_in / 4, 1024))) {
        zlib.next_out = (Bytef *)bytes->data + bytes->size;
        zlib.avail_out = (uInt)(bytes->capacity - bytes->size - 1);
        result = deflate(&zlib, Z_FINISH);
        bytes->size = (size_t)((char *)zlib.next_out - bytes->data);
    }
    bytes->failed |= result != Z_STREAM_END;
    deflateEnd(&zlib);
}

void record_append(struct buffer *bytes, enum record_type type, const struct buffer *payload,
                   enum packing packing) {
    bytes->failed |= payload->failed || payload->size > LARGEST_PAYLOAD;
    size_t start = bytes->size;
    buffer_append(bytes, (char[RECORD_HEADER_SIZE]){(char)type}, RECORD_HEADER_SIZE);
    bool is_packed = payload->size > 0 && packing != PACK_NEVER;
    varint_append(bytes, is_packed ? payload->size : 0);
    if (is_packed)
        append_deflated(bytes, payload, packing);
    else
        buffer_append(bytes, payload->data, payload->size);
    buffer_append_byte(bytes, END_MARK);
    if (bytes->failed)
        return;
    char *header = bytes->data + start;
    size_t size = bytes->size - start - RECORD_HEADER_SIZE;
    set_word(header + 1, (uint32_t)size);
    set_word(header + 5, checksum(header + RECORD_HEADER_SIZE, size));
    set_word(header + CHECKED_HEADER_SIZE, checksum(header, CHECKED_HEADER_SIZE));
}

bool record_read_header(const void *bytes, struct record_header *header) {
    const unsigned char *at = bytes;
    *header = (struct record_header){word_at(at + 1), word_at(at + 5), at[0]};
    return checksum(at, CHECKED_HEADER_SIZE) == word_at(at + CHECKED_HEADER_SIZE) &&
           header->size > 0;
}

bool record_is_intact(const struct record_header *header, const void *body) {
    return checksum(body, header->size) == header->checksum;
}

struct byte_cursor record_payload(const struct record_header *header, const void *body,
                                  struct buffer *scratch) {
    struct byte_cursor stored = {.at = body, .left = header->size - 1};
    size_t size = varint_read_up_to(&stored, smaller(LARGEST_PAYLOAD, stored.left * LARGEST_RATIO));
    if (size == 0)
        return stored;
    buffer_truncate(scratch, 0);
    if (!buffer_reserve(scratch, size))
        return (struct byte_cursor){.failed = true};
    z_stream zlib = {.next_in = stored.at,
                     .avail_in = (uInt)stored.left,
                     .next_out = (Bytef *)scratch->data,
                     .avail_out = (uInt)size};
    int result = inflateInit2(&zlib, -MAX_WBITS);
    if (result == Z_OK)
        result = inflate(&zlib, Z_FINISH);
    inflateEnd(&zlib);
    scratch->failed = result == Z_MEM_ERROR;
    if (result != Z_STREAM_END || zlib.avail_out > 0)
        return (struct byte_cursor){.failed = true};
    return (struct byte_cursor){.at = (const unsigned char *)scratch->data, .left = size};
}
