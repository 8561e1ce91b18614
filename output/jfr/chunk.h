/* Gathers the events of a part of a log, and writes them as one chunk of a JFR file. A chunk's
 * header tells its size and the output cannot seek, so it is held until it is whole. Not
 * signal-safe. */
#pragma once

#include "output/jfr/constants.h"
#include "output/sink.h"

struct jfr_chunk {
    struct sink *sink;
    struct jfr_constants *constants;
    int64_t start, end; /* of what is left of the log's window */
    size_t size_limit;
    struct buffer metadata; /* the same for every chunk */
    /* Pyroscope's parser multiplies each event by the count of the wall sample before it. So wall
     * samples follow the others, and one with a count of 1 comes last. */
    struct buffer events, wall_samples, last_wall_sample;
    struct buffer body; /* of the event in hand */
};

/* If it is full, writes it as ending at `time`, and starts the next. Call it between events. */
void jfr_chunk_make_room(struct jfr_chunk *chunk, int64_t time);
void jfr_chunk_write(struct jfr_chunk *chunk, int64_t end);
void jfr_chunk_free(struct jfr_chunk *chunk);
