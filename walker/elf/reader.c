#include "walker/elf/reader.h"

#include "support/peek.h"

#include <errno.h>
#include <unistd.h>

enum {
    TEXT_PIECE = 256
};

bool reader_read_text(const struct reader *reader, uint64_t at, uint64_t limit, char *text,
                      size_t capacity) {
    size_t most = at < limit ? smaller(capacity - 1, limit - at) : 0;
    size_t done = 0;
    while (done < most) {
        size_t piece = smaller(most - done, TEXT_PIECE);
        if (!reader_read(reader, at + done, text + done, piece))
            return false;
        if (memchr(text + done, '\0', piece))
            return text[0] != '\0';
        done += piece;
    }
    text[done] = '\0';
    return done > 0;
}

static bool read_bytes(const struct reader *reader, uint64_t at, void *destination, size_t size) {
    memcpy(destination, (const char *)reader->source + at, size);
    return true;
}

struct reader reader_of_bytes(const void *bytes, size_t size) {
    return (struct reader){.read = read_bytes, .source = bytes, .size = size};
}

/* Never mmap: touching a mapped file that was cut short raises SIGBUS. */
static bool read_descriptor(const struct reader *reader, uint64_t at, void *destination,
                            size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pread(reader->descriptor, (char *)destination + done, size - done, (off_t)(at + done));
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            return false;
    }
    return true;
}

struct reader reader_of_descriptor(int descriptor, uint64_t size) {
    return (struct reader){.read = read_descriptor, .descriptor = descriptor, .size = size};
}

static bool read_memory(const struct reader *reader, uint64_t at, void *destination, size_t size) {
    return peek_bytes(reader->bias + at, destination, size) == size;
}

struct reader reader_of_memory(uintptr_t bias) {
    return (struct reader){.read = read_memory, .bias = bias, .size = UINT64_MAX};
}
