/* Writes the calling thread's stack into a lane. All signal-safe. */
#pragma once

#include "agent/capture/lanes.h"
#include "agent/capture/sample.h"
#include "agent/capture/stack_room.h"
#include "agent/options/event_type.h"
#include "agent/threads/thread_table.h"

#include <jni.h>

enum thread_naming {
    NAMING_NONE,
    NAMING_RECENT, /* another thread's renaming may show a moment late */
    NAMING_EXACT,
};

/* What the drain thread has yet to account for. */
struct dropped {
    _Atomic uint64_t samples;
    _Atomic uint64_t weight;
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): what is only read has its own line
struct capture_state {
    /* What the running sessions need between them. A depth of 0 turns capturing off. */
    atomic_uint depth;
    atomic_bool wants_lines;
    atomic_uchar thread_naming;
    struct stack_margins margins;

    alignas(CACHE_LINE) struct dropped dropped[EVENT_LIMIT];
    struct lanes lanes;
};

extern struct capture_state capture_state;

struct capture {
    struct thread *thread;
    struct sample sample;        /* the caller sets what its event knows; a time of 0 is now */
    const char *class_signature; /* or NULL */
    const uint64_t *kernel_frames;
    size_t kernel_depth;
    void *ucontext;           /* in a signal handler; otherwise only Java frames are taken */
    JNIEnv *jni;              /* outside one */
    bool wants_native_frames; /* outside one too. They begin with the agent's own. */
    bool is_cpu_sample;
    bool is_urgent; /* set on the way: the drain thread has work that later walks need */
};

/* False if the sample was dropped, and counted as that, with its weight. */
bool capture_sample(struct capture *capture);
/* For a sample that its source has lost. */
void capture_drop(unsigned event, uint64_t weight);

struct label_store;

/* Gives the sample what Java has put into a thread's block, which is 0 if there is none. Returns
 * the labels' text, which changes when that thread runs on, or NULL. */
const char *capture_read_block(const struct label_store *store, uint32_t block,
                               struct sample *sample);
