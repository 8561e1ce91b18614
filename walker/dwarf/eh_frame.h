/* Finds the functions that .eh_frame describes, and copies their descriptions. Not for signal
 * handlers. */
#pragma once

#include "support/buffer.h"
#include "walker/elf/cursor.h"
#include "walker/elf/layout.h"

/* What many functions share: DWARF's CIE. */
struct frame_preamble {
    uint64_t address;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_column;
    uint8_t address_encoding;
    bool has_extra_data;
    bool is_signal_frame;
    struct cursor instructions;
};

/* One function: DWARF's FDE. Valid until the next one is read. */
struct frame_description {
    struct extent code;
    const struct frame_preamble *preamble;
    struct cursor instructions;
};

struct eh_frame {
    const struct reader *image;
    uint64_t index;
    uint64_t table;
    size_t count; /* 0 if there is no usable index */
    bool failed;  /* for lack of memory, or because the library is gone */
    struct frame_preamble preamble;
    struct buffer preamble_bytes;
    struct buffer description_bytes;
};

void eh_frame_open(struct eh_frame *frames, const struct reader *image, struct extent index);
void eh_frame_close(struct eh_frame *frames);

/* How many functions start at or before `address`. They are numbered in that order. */
size_t eh_frame_count_up_to(struct eh_frame *frames, uint64_t address);

bool eh_frame_start(struct eh_frame *frames, size_t number, uint64_t *start);
bool eh_frame_describe(struct eh_frame *frames, size_t number,
                       struct frame_description *description);
