/* What an ELF object's program headers say, and what tells it from other objects. Addresses are
 * the linker's, before loading. Allocates nothing. Not for signal handlers. */
#pragma once

#include "walker/elf/reader.h"

#include <link.h>

enum {
    MOST_SEGMENTS = 8,
    LONGEST_BUILD_ID = 32
};

struct extent {
    uint64_t start;
    uint64_t size;
};

static inline bool extent_holds(struct extent extent, uint64_t address) {
    return address - extent.start < extent.size;
}

struct build_id {
    uint8_t size; /* 0 if there is none */
    uint8_t bytes[LONGEST_BUILD_ID];
};

struct layout {
    struct segment {
        struct extent extent;
        uint64_t file_offset;
    } segments[MOST_SEGMENTS];
    size_t segment_count;
    struct extent whole;
    struct extent code; /* smaller than 4 GiB */
    struct extent dynamic;
    struct extent frame_index; /* .eh_frame_hdr */
    struct extent relro;
    struct build_id build_id;
    uint64_t fingerprint;     /* of the build id, or else of the headers and the frame index */
    uint64_t witness_address; /* of a constant word that another object is unlikely to share */
    uint32_t witness;
};

/* `image` reads by address, and `headers` is where it has the program headers. */
bool layout_of_image(struct layout *layout, const struct reader *image, uint64_t headers,
                     size_t count);
bool layout_of_file(struct layout *layout, const struct reader *file);

/* False unless this is an ELF file with the host's word size and byte order. */
bool elf_read_header(const struct reader *file, ElfW(Ehdr) * header);

/* Looks through ELF notes. Returns the id's position, or 0. */
uint64_t elf_read_build_id(const struct reader *reader, struct extent notes, uint64_t alignment,
                           struct build_id *id);

struct file_image {
    const struct reader *file;
    const struct layout *layout;
};

/* Reads a file by address, as if it were loaded. */
struct reader reader_of_file_image(const struct file_image *image);
