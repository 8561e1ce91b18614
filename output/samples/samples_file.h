/* The .samples format: one log after another, each whole in itself, so that files can be joined as
 * they are. docs/samples-format.md has the layout. Not signal-safe. */
#pragma once

#include "output/input_stream.h"
#include "output/samples/sample_log.h"
#include "output/sink.h"

/* Writes one log, but not its open rows. On failure `sink->failure` says why. */
bool samples_write(const struct sample_log *log, struct sink *sink);

/* Whether a file that starts with these bytes is in this format, of any version. */
bool samples_has_magic(const void *bytes, size_t size);

struct samples_reader {
    struct input_stream *stream;
    const char *piece; /* what has been taken from the stream, and not yet read */
    size_t piece_size;
    /* Optional: false skips a log before it is unpacked. */
    bool (*wants)(void *context, const struct metadata *metadata);
    void *context;
};

/* `*log` is the caller's, and NULL at the end. Errors do not name the input. */
bool samples_read_next(struct samples_reader *reader, struct sample_log **log, struct error *error);
