/* An event is one `struct source`. Options, sessions, `status` and the drain loop reach events only
 * through the table of them, so a new one needs its own files and one line here. */
#pragma once

#include "agent/capture/sample.h"
#include "agent/options/event_type.h"
#include "support/clock.h"

#include <jni.h>

/* With several events and one `file=`, the first that is on gets the plain name. */
#define EACH_SOURCE(X)                                                                             \
    X(EVENT_CPU, cpu_source)                                                                       \
    X(EVENT_WALL, wall_source)                                                                     \
    X(EVENT_ALLOC, alloc_source)                                                                   \
    X(EVENT_LIVE, live_source)                                                                     \
    X(EVENT_LOCK, lock_source)                                                                     \
    X(EVENT_HOLDER, holder_source)                                                                 \
    X(EVENT_NATIVEMEM, nativemem_source)                                                           \
    X(EVENT_NATIVELIVE, nativelive_source)                                                         \
    X(EVENT_PAGE_FAULTS, page_faults_source)                                                       \
    X(EVENT_CONTEXT_SWITCHES, context_switches_source)                                             \
    X(EVENT_CYCLES, cycles_source)                                                                 \
    X(EVENT_CACHE_MISSES, cache_misses_source)                                                     \
    X(EVENT_KERNEL, kernel_source)                                                                 \
    X(EVENT_PAUSE, pause_source)

struct options;

/* What the running sessions ask of a source between them. */
struct source_setup {
    JNIEnv *jni;
    int64_t rate;                  /* the finest */
    const struct options *options; /* only the agent's own settings, such as `signal` */
};

/* Every function is optional, and none is signal-safe. */
struct source {
    struct event_type type;
    /* Its counts grow with time, even while no sample comes. */
    bool counts_without_samples;

    /* These three are for one thread at a time. */

    /* What it needs of the JVM, which may not be live yet. False, with the reason, if the event
     * cannot be had. */
    bool (*prepare)(int64_t rate, struct error *error);
    /* Called again when sessions come and go. */
    bool (*start)(const struct source_setup *setup, struct error *error);
    /* Leaves nothing switched on. `jni` is NULL if the source was only prepared. */
    void (*stop)(JNIEnv *jni);

    /* Any thread may call these two while it runs. */

    /* Before a profile is written on request: waits a moment for news that is on its way. */
    void (*catch_up)(bool is_jvm_ending);
    /* The process is ending: stops for good, without calling the JVM or waiting for it. */
    void (*halt)(void);

    /* The rest is for the drain thread, and is called from the first start on, also after a stop.
     */

    /* Gives one of its samples to the windows. Without it, they get the sample as it is. */
    void (*record)(const struct observation *observation);
    /* In each round: records the samples that do not come through the lanes, and counts them. */
    size_t (*collect)(int64_t now);
    /* In each round, once the lanes are empty. Returns how long it can be left alone. */
    int64_t (*tick)(int64_t now);
    /* Before a checkpoint and at the end of a window: counts what it has held back. */
    void (*settle)(void);
    /* What it holds. Before it takes more, it asks agent/base/budget.h. */
    size_t (*memory)(void);
};

#define SOURCE_NUMBER(event, source) event,
#define SOURCE_DECLARATION(event, name) extern const struct source name;

enum event {
    EACH_SOURCE(SOURCE_NUMBER) EVENT_COUNT
};
EACH_SOURCE(SOURCE_DECLARATION)
