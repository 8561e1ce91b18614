/* The append-only form of an open window; docs/formats.md has the layout. Not signal-safe. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

struct profile;

enum {
    JOURNAL_MAGIC_SIZE = 8
};

/* Whether a file that starts with these bytes is a journal, of any version. */
bool journal_has_magic(const void *bytes, size_t size);

struct journal_summary {
    size_t checkpoints; /* 0 if even the first is torn; the profile is then empty. */
    bool sealed;        /* Its agent went on to write the window under a name given by file=. */
    bool damaged;       /* Whole records follow a corrupt one, and could not be used. */
};

/* Return the profile, with its metadata, as of the last whole checkpoint; a torn tail is not an
 * error. Errors do not name the file. `summary` may be NULL. journal_read() starts at offset 0. */
struct profile *journal_read(int file, struct journal_summary *summary, struct error *error);
struct profile *journal_decode(const void *bytes, size_t size, struct journal_summary *summary,
                               struct error *error);
