/* HotSpot's safepoints, with the times that -Xlog:safepoint prints. Not signal-safe. */
#pragma once

#include "support/error.h"
#include "walker/modules/modules.h"

struct safepoint {
    int64_t start;       /* on the steady clock, when the JVM began to stop its threads */
    int64_t end;         /* INT64_MAX while it lasts */
    uintptr_t operation; /* for safepoint_append_cause() */
    bool has_counted_full_gc;
};

/* Runs on the JVM's own thread while the world is stopped: it must not wait or allocate. */
typedef void safepoint_listener(const struct safepoint *safepoint);

/* The rest is for the thread that owns `modules`. */

/* Once, when the JVM is live. From then on the listener gets each safepoint during the next one.
 * False, with the reason, if this JVM does not tell of them. */
bool safepoints_watch(struct modules *modules, safepoint_listener *listener, struct error *error);

enum {
    SAFEPOINTS_LATEST = 2
};

/* While they are watched: those that the listener has yet to get, oldest first. Returns their
 * number. If the listener gets one meanwhile, its version is the right one. */
size_t safepoints_latest(struct safepoint latest[SAFEPOINTS_LATEST]);

/* Such as "ThreadDump" or "Full GC (G1CollectForAllocation)". */
void safepoint_append_cause(const struct safepoint *safepoint, struct modules *modules,
                            struct buffer *cause);
