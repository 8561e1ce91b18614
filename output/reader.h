/* Reads samples, collapsed stacks, journals and pprof, plain or gzipped, told apart by their
 * content. Errors start with the input's name. docs/formats.md has the limits. Not signal-safe. */
#pragma once

#include "output/samples/sample_log.h"

/* These add the stacks to `profile`, and overwrite its metadata. After a failure the profile may
 * hold a part of the input. */
bool profile_read(struct profile *profile, int descriptor, const char *name, struct error *error);
bool profile_read_bytes(struct profile *profile, const void *bytes, size_t size, const char *name,
                        struct error *error);

struct stack_count {
    uint32_t node;
    uint64_t count;
};

/* One whole profile of an input. `cat *.collapsed.gz` makes an input of several. */
struct profile_part {
    const struct metadata *metadata;
    const struct stack_count *counts; /* a node may occur more than once */
    size_t count;
};

/* Which count to take from the lines of difffolded.pl, which have two. */
enum diff_side {
    SIDE_NONE, /* refuse such a file */
    SIDE_BEFORE,
    SIDE_AFTER,
};

/* For a caller that selects or weighs what it reads. The reader adds nodes to `profile`, but leaves
 * their counts to `take`, so a damaged part changes no count. */
struct reading {
    struct profile *profile;
    const char *name;
    int descriptor; /* -1 to read `bytes` */
    const void *bytes;
    size_t size;
    /* Optional: picks among a pprof file's sample types. A part may still be of another event. */
    const char *event;
    /* Optional: another program's pprof file replaces this with all that `event` could pick, as in
     * "samples, cpu". */
    struct buffer *offered_events;
    enum diff_side side; /* any but SIDE_NONE refuses every other kind of file */
    /* The error does not name the input. */
    bool (*take)(void *context, const struct profile_part *part, struct error *error);
    /* For log_read(), in place of `profile` and `take`. It owns the log, even if it fails. */
    bool (*take_log)(void *context, struct sample_log *log, struct error *error);
    /* Optional: false skips a log, or ends a file of another format without an error. It is first
     * asked with what the gzip header tells, which is nothing if there is none. */
    bool (*wants)(void *context, const struct metadata *metadata);
    /* Optional: is told how much of the input has been read. */
    void (*progress)(void *context, uint64_t bytes);
    void *context;
};

bool profile_read_parts(const struct reading *reading, struct error *error);
/* Gives each log of the input in turn. A profile without times comes as lift_profile() makes it. */
bool log_read(const struct reading *reading, struct error *error);
