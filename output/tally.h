/* The counts of a part that is being read, held back until it proves whole. Not signal-safe. */
#pragma once

#include "output/reader.h"

/* Zero-initialised but for `profile`. Its size follows the distinct stacks. */
struct tally {
    struct profile *profile;
    struct stack_count *counts;
    size_t count;
    size_t capacity;
    uint64_t total;
};

/* Fails for PROFILE_NONE. */
bool tally_add(struct tally *tally, uint32_t node, uint64_t count, struct error *error);
void tally_clear(struct tally *tally);
void tally_free(struct tally *tally);

/* As profile_child(), but a stored [incomplete:out_of_memory] is told from our own failure, for
 * which this gives PROFILE_NONE. */
static inline uint32_t tally_child(struct tally *tally, uint32_t parent, uint32_t frame) {
    uint32_t node = profile_child(tally->profile, parent, frame);
    bool is_stored = parent == PROFILE_OVERFLOW || (parent == PROFILE_ROOT && frame == 0);
    return node == PROFILE_OVERFLOW && !is_stored ? PROFILE_NONE : node;
}
