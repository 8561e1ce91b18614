/* Reads the journals of version 1, which held the sums of one event. Not signal-safe. */
#pragma once

#include "output/window/journal.h"
#include "support/varint.h"

/* `records` is what follows the preamble. NULL on failure. */
struct profile *journal_v1_decode(struct byte_cursor records, struct journal_summary *summary,
                                  struct error *error);

/* What a power cut leaves where the data never reached the disk. */
static inline bool is_all_zero(const unsigned char *bytes, size_t size) {
    while (size > 0 && bytes[size - 1] == 0)
        size--;
    return size == 0;
}
