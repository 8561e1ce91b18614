/* Writes logs, one at a time, in any format. A format either holds every event, or the sums of one.
 * On failure `sink->failure` says why. Not signal-safe. */
#pragma once

#include "output/samples/sample_log.h"
#include "output/writer.h"

bool format_holds_every_event(enum profile_format format);
/* Whether it shows more of a log with times than of its sums. */
bool format_holds_times(enum profile_format format);

struct log_writer;

/* `event` must outlive the writer, and is only for a format of one event. Its stacks are spelled as
 * each log says. NULL without memory, which the other calls accept. */
struct log_writer *log_writer_create(enum profile_format format, const char *event,
                                     struct sink *sink);
/* Leaves out the log's open rows, and does not use it afterwards. */
bool log_writer_add(struct log_writer *writer, const struct sample_log *log);
/* What it has had to leave out, in words, or NULL. */
const char *log_writer_omission(const struct log_writer *writer);
/* Writes what is left, and frees the writer. */
bool log_writer_finish(struct log_writer *writer);

/* All three, for one log. */
bool log_write(const struct sample_log *log, enum profile_format format, const char *event,
               struct sink *sink);
