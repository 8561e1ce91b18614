/* Writes the calling thread's stack into a lane. All signal-safe. */
#pragma once

#include "agent/capture/lanes.h"
#include "agent/capture/sample.h"
#include "agent/threads/thread_table.h"

#include <jni.h>

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): what is only read has its own line
struct capture_state {
    /* What the running sessions need between them. A depth of 0 turns capturing off. */
    atomic_uint depth;
    atomic_bool wants_lines;
    atomic_bool wants_names;
    const struct backend *_Atomic backend;

    alignas(CACHE_LINE) _Atomic uint64_t dropped[EVENT_COUNT + 1];
    struct lanes lanes;
};

extern struct capture_state capture_state;

struct capture {
    struct thread *thread;
    struct sample sample; /* the caller sets the event, the weight and the subject */
    const char *leaf;     /* or NULL */
    void *ucontext;       /* in a signal handler; otherwise only Java frames are taken */
    JNIEnv *jni;          /* outside one */
    bool is_urgent;       /* set on the way: the drain thread has work that later walks need */
};

/* False if the sample was dropped, and counted as that. */
bool capture_sample(struct capture *capture);
