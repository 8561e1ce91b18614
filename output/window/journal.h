/* The append-only form of an open window: a description, and then a record of what each checkpoint
 * changed. docs/samples-format.md has the layout. Does no writing itself. Not signal-safe. */
#pragma once

#include "output/samples/encoder.h"

/* Appends a checkpoint, unless it would tell of nothing but metadata and readings and is not due.
 * Returns whether the bytes begin a new journal, as they do at first and after a thinning. If
 * `bytes->failed` comes out set, the next call begins one. */
bool journal_append_checkpoint(struct log_encoder *encoder, const struct sample_log *log,
                               bool is_due, struct buffer *bytes);
/* Says that the event's file has the name that file= gave it; with "", the file of every event. */
void journal_append_seal(const char *event, struct buffer *bytes);

enum {
    JOURNAL_MAGIC_SIZE = 8
};

/* Whether a file that starts with these bytes is a journal, of any version. */
bool journal_has_magic(const void *bytes, size_t size);

#define JOURNAL_IS_DAMAGED "the journal is damaged; only what precedes that was read"

struct journal_summary {
    size_t checkpoints;     /* 0 if even the first is torn; the log is then empty */
    uint32_t sealed_events; /* a bit for each */
    bool is_all_sealed;
    bool
        damaged; /* it ends in something other than a torn record, and the log's metadata says so */
};

/* Return the log as of the last whole checkpoint; a torn end is not an error. Errors do not name
 * the file. journal_read() starts at offset 0. */
struct sample_log *journal_read(int file, struct journal_summary *summary, struct error *error);
struct sample_log *journal_decode(const void *bytes, size_t size, struct journal_summary *summary,
                                  struct error *error);
/* What recovery would put into the event's collapsed file. */
struct profile *journal_read_event(int file, const char *event, struct journal_summary *summary,
                                   struct error *error);
/* A log with the journal's events and no rows, from its first bytes. NULL on failure. */
struct sample_log *journal_read_description(int file);
