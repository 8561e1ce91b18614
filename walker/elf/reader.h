/* Copies bytes out of a file, a buffer or a loaded library, and fails where others would fault.
 * Not for signal handlers. */
#pragma once

#include "support/common.h"

struct reader {
    bool (*read)(const struct reader *reader, uint64_t at, void *destination, size_t size);
    const void *source;
    uint64_t size; /* nothing lies beyond it */
    int descriptor;
    uintptr_t bias;
};

static inline bool reader_holds(const struct reader *reader, uint64_t at, uint64_t size) {
    return at <= reader->size && size <= reader->size - at;
}

/* All or nothing. */
static inline bool reader_read(const struct reader *reader, uint64_t at, void *destination,
                               size_t size) {
    return reader_holds(reader, at, size) && reader->read(reader, at, destination, size);
}

/* Copies the text at `at`, which ends before `limit`. Cuts it to fit; false if it is empty. */
bool reader_read_text(const struct reader *reader, uint64_t at, uint64_t limit, char *text,
                      size_t capacity);

struct reader reader_of_bytes(const void *bytes, size_t size);
struct reader reader_of_descriptor(int descriptor, uint64_t size);

/* This process's memory, with `bias` added to each position. */
struct reader reader_of_memory(uintptr_t bias);
