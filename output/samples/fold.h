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

/* The same spelling piece by piece, for a caller that builds no profile. */
enum {
    MOST_STATE_WORDS = 3
};
void spell_frame_name(struct buffer *text, const struct profile *stacks,
                      const struct profile_frame *frame, struct spelling spelling);
void spell_thread_name(struct buffer *text, const struct profile *stacks,
                       const struct log_thread *thread);
/* What follows the stack with TRAIT_STATE_LEAF, each without its brackets. Returns how many. */
size_t spell_state_words(const struct sample_row *row, const char *words[MOST_STATE_WORDS]);
/* A marker below other frames stands for native callers, unless it tells of the memory limit.
 * `no_native` leaves those out too. */
bool is_native_gap(const struct profile *stacks, const struct profile_node *node);

static inline bool spelling_hides_kind(struct spelling spelling, enum profile_kind kind) {
    return spelling.no_native && (kind == KIND_NATIVE || kind == KIND_CPP || kind == KIND_KERNEL);
}

static inline bool spelling_shows_node(struct spelling spelling, const struct profile *stacks,
                                       const struct profile_node *node) {
    return !spelling.no_native ||
           !(spelling_hides_kind(spelling, profile_frames(stacks)[node->frame].kind) ||
             is_native_gap(stacks, node));
}

/* How much of its output a writer may hold at once, within sample_log_writing_memory(). */
static inline size_t writer_piece_limit(const struct sample_log *log) {
    return sample_log_fold_limit(log) ? sample_log_writing_memory(log) / 5 : SIZE_MAX;
}

/* Stands for a stack of which nothing is shown. */
#define NO_FRAMES "[no_java_frames]"

/* A log of one event and without times, which fold_event() turns into the same text and metadata.
 * Its spelling tells whether the profile had threads, lines and annotations. NULL without memory.
 */
struct sample_log *lift_profile(const struct profile *profile);
