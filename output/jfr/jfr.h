/* Writes logs as a JDK Flight Recorder file, each in one chunk or more. docs/jfr.md says what
 * becomes of each event. On failure `sink->failure` says why. Not signal-safe. */
#pragma once

#include "output/samples/sample_log.h"
#include "output/sink.h"

struct jfr_writer;

/* NULL without memory. */
struct jfr_writer *jfr_writer_create(struct sink *sink);
/* `is_alone` promises that there is no other log, so that nothing need be held back. */
void jfr_writer_add(struct jfr_writer *writer, const struct sample_log *log, bool is_alone);
/* What it has left out, in words, or NULL. The file says so too. */
const char *jfr_writer_omission(const struct jfr_writer *writer);
/* Writes what is left, and frees the writer. */
void jfr_writer_finish(struct jfr_writer *writer);
