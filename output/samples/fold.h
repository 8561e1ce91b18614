/* From a log to a profile and back. A fold spells a row's columns as frames, and sums the rows:
 *
 *   [name tid=7];[key=value];java/lang/Thread.run:840_[j];...;[pinned];[parked]
 *   thread       labels      stack                            flags    state
 *
 * Lifting takes a profile's frames apart into those columns. Not signal-safe. */
#pragma once

#include "output/samples/sample_log.h"

struct fold {
    unsigned event;
    struct spelling spelling; /* the log's own gives the recording's collapsed file */
    /* Optional: what a row counts for. One that gives 0 adds no node. */
    uint64_t (*weigh)(void *context, const struct sample_row *row);
    void *context;
};

/* Adds the event's rows, but not the open ones, to `profile`, and overwrites its metadata. False
 * without memory; the weight that found no room is then in PROFILE_OVERFLOW. */
bool fold_into(struct profile *profile, const struct sample_log *log, const struct fold *fold);
/* All of an event, in the log's own spelling. NULL without memory. */
struct profile *fold_event(const struct sample_log *log, unsigned event);
/* The log's metadata with the event's on top. False without memory. */
bool fold_metadata(const struct sample_log *log, unsigned event, struct metadata *metadata);

/* For a caller that takes rows one by one. It spells each frame and each node once, so the log's
 * stack table must not grow meanwhile. */
struct speller;
/* NULL without memory. */
struct speller *speller_create(const struct sample_log *log, struct spelling spelling,
                               struct profile *profile);
void speller_destroy(struct speller *speller);
/* Finds or adds the row's node in the profile, and counts nothing. */
uint32_t speller_place(struct speller *speller, const struct sample_row *row);
/* Whether some row was placed at PROFILE_OVERFLOW because the profile had no room. */
bool speller_has_failed(const struct speller *speller);

/* A log of one event and without times, which fold_event() turns into the same text and metadata.
 * Its spelling tells whether the profile had threads, lines and annotations. NULL without memory.
 */
struct sample_log *lift_profile(const struct profile *profile);
