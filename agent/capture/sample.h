/* One observation, on its way from a thread to the profiles. */
#pragma once

#include "walker/core/frame.h"

#include <sys/types.h>

enum event {
    EVENT_CPU,
    EVENT_WALL,
    EVENT_ALLOC,
    EVENT_LIVE,
    EVENT_LOCK,
    EVENT_COUNT,
    EVENT_NONE = EVENT_COUNT /* a walk that someone else's signal asked for */
};

enum sample_text {
    TEXT_THREAD_NAME,
    TEXT_LABELS, /* key, NUL, value, NUL, and so on */
    TEXT_LEAF,   /* a class's signature, or a thread's state */
    TEXT_COUNT
};

/* In a lane, this is followed by the texts, padding to 8 bytes, and the back end's trace. */
struct sample {
    uint64_t weight; /* nanoseconds or bytes */
    /* Not 0 if the stack will be counted again later: a thread's or a live object's number. */
    uint32_t subject;
    uint32_t subject_generation;
    pid_t tid;
    uint16_t text_sizes[TEXT_COUNT]; /* each with its final NUL; 0 if absent */
    uint8_t event;
};

/* A sample as the drain thread has read it. */
struct observation {
    const struct sample *sample;
    const char *texts[TEXT_COUNT]; /* NULL if absent */
    struct stack stack;
    /* The stack's frame ids keep their meaning while these two stay the same. */
    unsigned lane;
    uint64_t generation;
};
