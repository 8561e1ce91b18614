/* pprof's profile.proto. Thread and label frames are labels there. Not signal-safe. */
#pragma once

#include "output/pprof_types.h"
#include "output/sink.h"
#include "output/tally.h"

/* For a store that limits what it takes. Zeros give the whole profile. */
struct pprof_slice {
    /* Where to start; the writer moves it on, to profile_node_count() after the last stack. */
    uint32_t next_node;
    uint32_t max_stacks;
    /* Deeper stacks keep the frames next to their leaf, under [truncated]. At least 2. */
    uint32_t max_depth;
    /* Unpacked. No further stack is begun after this, so leave room for one. */
    size_t max_size;
    /* Longer names, files and labels are cut. */
    size_t max_text_size;
    /* Of one sample. Its further labels stay frames. */
    size_t max_labels;
    /* Leaves out the metadata's comments, and the labels made of its tags. */
    bool omits_metadata;
};

/* Gzipped. `slice` may be NULL. */
bool pprof_write(const struct profile *profile, struct pprof_slice *slice, struct sink *sink);

/* Whether unpacked data that starts like this is pprof rather than text. */
bool pprof_is_likely(const void *head, size_t size);

struct pprof_result {
    struct tally *tally;
    struct metadata *metadata; /* overwritten */
    struct buffer *events;     /* may be NULL; see sample_types_list() */
};

/* Takes the unpacked message. `event` may be NULL; see sample_types_choose(). */
bool pprof_decode(const void *bytes, size_t size, const char *event, struct pprof_result result,
                  struct error *error);
