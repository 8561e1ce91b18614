/* A log's rows and other tables as JFR's events. types.c has the fields that they fill.
 * Not signal-safe. */
#pragma once

#include "output/jfr/chunk.h"

/* Adds either the rows of the log's snapshots, or all else. The chunk must cover the log's window,
 * or its end for snapshots. Chunks that fill up are written. */
void jfr_add_events(struct jfr_chunk *chunk, const struct sample_log *log, bool takes_snapshots);
/* A sampler.Property that holds for the whole file. */
void jfr_add_notice(struct jfr_chunk *chunk, const char *key, const char *text);
