/* What the journal's encoder and decoder agree on; docs/formats.md describes it. */
#pragma once

#include "output/window/journal.h"

#include <zlib.h>

#define JOURNAL_MAGIC "\x89SJRN\r\n\x1a"

enum {
    JOURNAL_VERSION = 1,
    JOURNAL_HEADER_SIZE = JOURNAL_MAGIC_SIZE + 4,
    RECORD_HEADER_SIZE = 8, /* The payload's size, then its checksum. */
};

enum record_type {
    RECORD_CHECKPOINT = 1,
    RECORD_SEAL = 2,
};

static inline uint32_t record_checksum(const void *payload, uint32_t size) {
    return crc32(0, payload, size);
}
