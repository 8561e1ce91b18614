/* One sample, on its way from a thread to the windows. */
#pragma once

#include "output/samples/sample_log.h"
#include "walker/core/frame.h"

#include <sys/types.h>

enum sample_text {
    TEXT_THREAD_NAME,
    TEXT_LABELS, /* key, NUL, value, NUL, and so on */
    TEXT_CLASS,  /* the signature of what was allocated or locked */
    TEXT_KERNEL, /* addresses of 64 bits, leaf first */
    TEXT_COUNT
};

/* Something whose stack is sent once and counted again later: an idle thread, a wait in progress or
 * a live object. Its source gives it a small number, from 1, and uses that again under a higher
 * generation. */
struct subject {
    uint32_t number;
    uint32_t generation;
};

enum {
    /* So many of the highest numbers are for virtual threads, which have no slot to go by. */
    VIRTUAL_SUBJECTS = 1024
};

/* In a lane, this is followed by the texts, padding to 8 bytes, and the back end's trace. */
struct sample {
    int64_t time;           /* on the steady clock; a wait's start */
    int64_t duration;       /* of a wait that has ended */
    uint64_t weight;        /* nanoseconds or bytes */
    struct subject subject; /* zeros for none */
    struct log_span span;   /* likewise */
    pid_t tid;
    uint32_t thread;                 /* its slot's number, or 0 */
    uint16_t text_sizes[TEXT_COUNT]; /* each with its final NUL; 0 if absent */
    uint8_t event;
    uint8_t state;     /* enum thread_state */
    uint8_t row_flags; /* enum row_flag */
    bool is_same_wait; /* as in the subject's last generation */
    uint32_t lock;     /* tells which lock was waited for or held, for a few seconds; or 0 */
};

/* A sample as the drain thread has read it. */
struct observation {
    const struct sample *sample;
    const char *texts[TEXT_COUNT]; /* NULL if absent */
    struct stack stack;
    const char *sole_frame; /* if not NULL, it stands in place of the stack: a marker, or a cause */
    const char *const *kernel_frames; /* their names, once a source has looked them up */
    size_t kernel_depth;
    struct modules *modules; /* which name the native frames */
    /* The stack's frame ids keep their meaning while these two stay the same. */
    unsigned lane;
    uint64_t generation;
    bool is_unfiltered; /* `include` and `exclude` do not apply */
};

/* For the weight of a sample that found no room in the lanes. */
#define DROPPED_FRAME "[incomplete:dropped]"
