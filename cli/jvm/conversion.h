/* Turns the windows of a `run` or `record` into the content of the user's files. It runs in a
 * sandbox, so it takes bytes and gives bytes: a series of pieces, each a header and its content. */
#pragma once

#include "output/window/name.h"
#include "output/writer.h"

struct window_bytes {
    struct window_name name;
    struct buffer content;
};

struct conversion {
    struct window_bytes *windows;
    size_t window_count;
    enum profile_format format;       /* of the output itself */
    enum profile_format other_format; /* of the further events' files */
    bool wants_samples_too;
    const char *wanted_events; /* each followed by a comma */
};

enum piece_kind {
    PIECE_OUTPUT,
    PIECE_EVENT_FILE, /* for a further event, if the format holds only one */
    PIECE_SAMPLES,    /* the .samples file beside the output, which follows it */
    PIECE_NOTE,
    PIECE_FAILURE,
    PIECE_LOSS, /* a failure after which only the windows themselves hold the samples */
};

struct piece {
    uint64_t size; /* of the content that follows */
    uint32_t kind;
    char event[WINDOW_EVENT_SIZE];
    char summary[256]; /* of a file: "300 cpu samples over 3 s" */
};

/* A sandbox_work, whose input is a struct conversion. */
void convert_windows(const void *input, struct buffer *pieces);
