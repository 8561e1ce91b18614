/* A session's open window: the sample log that is being filled. Sources speak to every open window
 * at once, and each takes the events that its session records. For the drain thread. */
#pragma once

#include "agent/capture/request_ends.h"
#include "agent/capture/sample.h"
#include "agent/options/options.h"
#include "agent/profile/health.h"
#include "output/samples/sample_log.h"

struct window;

/* For sources. */

/* A sample with a subject stays open, in place of that subject's earlier ones. */
void windows_record(const struct observation *observation);
/* The subject's wait has gone on for `time` more. Returns whether every window has its stack. */
bool windows_extend(unsigned event, struct subject subject, int64_t time);
/* The last `time` of the subject's wait was spent in another state or, with none, elsewhere. What
 * earlier windows have counted stays as it is. */
void windows_shorten(unsigned event, struct subject subject, int64_t time, enum thread_state state);
/* For a snapshot, in each settling: what the subject weighs now. Subject 0 has lost its stack. */
void windows_weigh(unsigned event, struct subject subject, uint64_t weight);
/* Closes the subject's row, unless that is of a later generation. In a snapshot, the row goes. */
void windows_end(unsigned event, struct subject subject);

/* Part of a wait, and the holder that it is blamed on. Both subjects' rows are open. */
struct blame {
    struct subject waiter;
    struct subject holder; /* zeros if it is unknown */
    int64_t from, until;
    uint64_t weight;
    bool is_joined; /* it has other waits in it too */
};

/* Adds a row like the holder's, with the waiter as its peer and the waiter's class as its leaf. */
void windows_blame(unsigned waiter_event, unsigned holder_event, const struct blame *blame);
/* The thread of the other subject's row becomes the peer in this one's. */
void windows_set_peer(unsigned event, struct subject subject, unsigned other_event,
                      struct subject other);
/* Whether the two subjects' rows differ only in time and weight. */
bool windows_are_alike(unsigned event, struct subject first, struct subject second);

void windows_record_dropped(unsigned event, uint64_t samples, uint64_t weight);
void windows_end_request(const struct request_end *end);
/* Brings snapshots and health up to date. Call it each time that the sources have settled. */
void windows_settle(void);

/* The open windows in turn, from NULL to NULL. */
struct window *window_after(const struct window *window);
struct sample_log *window_log(struct window *window);
/* NULL if it does not record the event. */
struct health *window_health(struct window *window, unsigned event);
int64_t window_utc(const struct window *window, int64_t steady_time);

/* For its session. */

/* Any thread may make one. `options` must outlive it. NULL if out of memory. */
struct window *window_new(const struct options *options);
void window_free(struct window *window);
/* From now on it gets samples. */
void window_begin(struct window *window);
/* The steady clock plus this is UTC. */
void window_set_clock(struct window *window, int64_t utc_offset);
/* Both include what it will take to write the log. */
size_t window_memory(const struct window *window);
void window_limit_memory(struct window *window, size_t bytes);
/* Hands the log over, and begins another with the subjects that are still open. NULL, and no
 * change, if out of memory. */
struct sample_log *window_rotate(struct window *window);
/* The log as it would be handed over now. NULL if out of memory. */
struct sample_log *window_copy(struct window *window);
/* Hands the log over, and takes no more samples. */
struct sample_log *window_end(struct window *window);
