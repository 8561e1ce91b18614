/* What passes between a lane's producers, the asker thread and the lane's reader. */
#pragma once

#include "agent/capture/lanes.h"
#include "agent/jvm/backend.h"
#include "agent/jvm/portable/java_stack.h"

enum {
    /* Holds the deepest stack a few times over. */
    CHANNEL_RING_SIZE = 1 << 20
};

/* The reader hands out the frames of three owners, whose ids take turns. */
enum frame_source {
    SOURCE_WALKER,
    SOURCE_ASKER,
    SOURCE_CALLBACK,
    SOURCE_COUNT
};

struct question {
    uint32_t number; /* counts up within its channel */
    uint32_t thread_number;
    pid_t tid;
    uint32_t depth; /* of `frames` if it brings them, otherwise the most that are wanted */
    int64_t asked_at;
    uint8_t end; /* WALK_CONTINUES unless it brings its frames */
    bool wants_lines;
    bool wants_thread_name;
    bool is_about_cpu_time;
    struct raw_frame frames[];
};

/* If it is on a virtual thread, that one's name follows the frames. */
struct answer {
    struct catalog *catalog; /* a reference that the receiver releases; NULL without frames */
    uint32_t number;
    uint32_t depth;
    uint8_t end;
    uint8_t gap;
    uint8_t timing;
    bool is_on_virtual_thread;
    const struct frame *frames[];
};

/* One for each lane. Answers come in the order of their questions, but some may be left out. */
struct channel {
    struct ring questions;
    struct ring answers;
    atomic_uint last_answered;
    atomic_bool has_waiting_reader;
};

/* Starts each trace. The walker's trace follows, if there is one, or else an answer. */
struct trace_start {
    struct channel *channel;
    int64_t asked_at;
    uint32_t number;
    uint8_t java_part;
    uint8_t end; /* with JAVA_PART_NONE */
};

enum java_part {
    JAVA_PART_NONE,
    JAVA_PART_ASKED,
    JAVA_PART_FOLLOWS,
};

struct answerer;

struct portable_tracer {
    struct walker *walker;
    struct channel *channel;
    bool needs_signal_stack;
    struct raw_frame *async_frames; /* NULL unless the handler walks Java frames */
    /* Not signal-safe, and so called only outside a handler. */
    struct answerer *callbacks;
    const struct answer *(*answer_in_callback)(struct answerer *callbacks,
                                               const struct trace_request *request, size_t *size);
    void (*keep_callback_answer)(struct answerer *callbacks);

    /* The last trace. */
    uint32_t last_number;
    bool has_walked;
    struct trace_start start;
    unsigned char *joined; /* `start`, and then the first piece of the walker's trace */
};

enum asker_state {
    ASKER_AWAKE,
    ASKER_CALLED,
    ASKER_ASLEEP
};

extern atomic_int asker_state;

/* The back end's signal-safe members. */
void portable_trace(void *tracer, const struct trace_request *request, struct trace *trace);
void portable_trace_delivered(void *tracer);

/* Signal-safe. */
void asker_wake(void);
