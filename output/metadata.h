/* What a profile says about itself. A plain value: copy it by assignment. Zero and empty mean
 * unknown, and are not stored. Not signal-safe. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

enum {
    METADATA_VERSION = 1
};

/* The `other_unit` of samples whose interval is not known. */
#define SAMPLES_UNIT "samples"

enum count_unit {
    UNIT_UNKNOWN, /* plain counts */
    UNIT_INTERVALS,
    UNIT_NANOSECONDS,
    UNIT_BYTES,
};

struct metadata {
    char event[32]; /* cpu, wall, alloc, live or lock; in another program's file, any word */
    enum count_unit unit;
    char other_unit[32]; /* with UNIT_UNKNOWN, what another program's file says that it counts */
    int64_t interval;    /* nanoseconds; for alloc and live, bytes; for lock, the threshold */
    int64_t start;       /* nanoseconds since 1970, UTC */
    int64_t end;
    int64_t duration; /* time covered, if that is not end - start: after a merge or a clock step */
    int64_t pid;
    char instance[40];
    char host[256];
    char service[256];
    char jvm[256];
    char backend[32];
    char bias[256]; /* how the back end distorts the picture, in words; empty if it does not */

    /* Health. A merge adds these up, but takes the largest of the last two. */
    int64_t samples;
    int64_t dropped;         /* samples that are not in the profile */
    int64_t incomplete;      /* samples whose stack did not reach its root */
    int64_t shortened;       /* samples whose stack was cut to stay under the memory limit */
    int64_t dropped_windows; /* earlier windows that could not be written */
    int64_t recovered;       /* windows that were read from a journal */
    int64_t merged;          /* how many profiles this is the sum of */
    int64_t profiler_cpu;    /* nanoseconds */
    int64_t profiler_memory; /* bytes */
    int64_t threads_without_timer;

    /* Tags, and keys that this version does not know: key, NUL, value, NUL, and so on. */
    size_t others_size;
    char others[8192];
};

/* Sets any key from text, as a stored line would. Text too long for its field is cut. False if
 * the value does not suit the key, or `others` is full. */
bool metadata_set(struct metadata *metadata, const char *key, const char *value);
bool metadata_set_tag(struct metadata *metadata, const char *key, const char *value);

/* Iteration: start with *cursor = 0. The first gives only tags, the second all of `others`, where
 * a tag's key starts with "tag.". */
bool metadata_next_tag(const struct metadata *metadata, size_t *cursor, const char **key,
                       const char **value);
bool metadata_next_other(const struct metadata *metadata, size_t *cursor, const char **key,
                         const char **value);

/* Appends escaped `key=value` lines, the format's version first. They fit in a gzip header. */
void metadata_format(const struct metadata *metadata, struct buffer *text);
/* Overwrites `metadata`. */
bool metadata_parse(struct metadata *metadata, const char *text, size_t size, struct error *error);

/* `sum` starts zeroed. Times widen, counters add up, `bias`, `other_unit` and the keys that start
 * with `notice.` stay if any part has them, and any other key only if all agree. */
void metadata_merge(struct metadata *sum, const struct metadata *part);

/* Fails if the counts of `part` are known to be of another kind than those of `sum`. Intervals and
 * nanoseconds are of one kind. The error calls `part` "it". */
bool metadata_check_units(const struct metadata *sum, const struct metadata *part,
                          struct error *error);

/* The time covered; 0 if unknown. */
int64_t metadata_duration(const struct metadata *metadata);
const char *count_unit_name(enum count_unit unit);
