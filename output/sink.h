/* Where a writer's bytes go. Writers hand over large pieces, so a sink needs no buffer. Not
 * signal-safe. */
#pragma once

#include "support/buffer.h"

struct sink {
    /* Takes all the bytes and returns 0, or returns an errno value. */
    int (*write)(struct sink *sink, const void *bytes, size_t size);
    void *context;
    int descriptor;
    int failure; /* the first errno value; later writes do nothing */
};

struct sink sink_to_descriptor(int descriptor);
struct sink sink_to_buffer(struct buffer *buffer);

/* Both return whether the sink is still good. */
bool sink_write(struct sink *sink, const void *bytes, size_t size);
bool sink_fail(struct sink *sink, int failure);
