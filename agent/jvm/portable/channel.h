/* What passes between a lane's producers, the stack thread and the lane's reader. */
#pragma once

#include "agent/jvm/backend.h"
#include "agent/jvm/portable/java_stack.h"
#include "support/ring.h"

enum {
    /* Holds the deepest stack a few times over. */
    CHANNEL_RING_SIZE = 1 << 20,
    /* Under a low `memlimit`, and for a spare lane. */
    LEAST_CHANNEL_RING_SIZE = 64 << 10,
};

/* The reader hands out the frames of three owners, whose ids take turns. */
enum frame_source {
    SOURCE_WALKER,
    SOURCE_STACK_THREAD,
    SOURCE_CALLBACK,
    SOURCE_COUNT
};

struct stack_request {
    uint32_t number; /* counts up within its channel */
    uint32_t thread_number;
    pid_t tid;
    uint32_t depth; /* of `frames` if it brings them, otherwise the most that are wanted */
    uint32_t depth_limit;
    int64_t sent_at;
    uint8_t end; /* WALK_CONTINUES unless it brings its frames */
    bool wants_lines;
    bool wants_thread_name;
    bool is_cpu_sample;
    struct raw_frame frames[];
};

/* If it is on a virtual thread, that one's name follows the frames. */
struct stack_reply {
    struct catalog *catalog; /* a reference that the receiver releases; NULL without frames */
    uint32_t number;
    uint32_t depth;
    uint8_t end;
    uint8_t gap;
    uint8_t timing;
    bool is_on_virtual_thread;
    uint64_t virtual_thread_id;
    const struct frame *frames[];
};

/* One for each lane. Replies come in the order of their requests, but some may be left out. */
struct channel {
    struct ring requests;
    struct ring replies;
    atomic_uint last_served;
    atomic_bool has_waiting_reader;
    bool is_open;
    struct channel *next;
};

/* Starts each trace. The walker's trace follows, if there is one, or else a reply. */
struct trace_start {
    struct channel *channel;
    int64_t sent_at;
    uint32_t number;
    uint8_t java_part;
    uint8_t end; /* with JAVA_PART_NONE */
};

enum java_part {
    JAVA_PART_NONE,
    JAVA_PART_REQUESTED,
    JAVA_PART_FOLLOWS,
};

struct jvmti_stacks;

struct portable_tracer {
    struct walker *walker;
    struct channel *channel;
    bool is_openj9;
    struct raw_frame *async_frames; /* NULL unless the handler walks Java frames */
    /* Not signal-safe, and so called only outside a handler. */
    struct jvmti_stacks *callbacks;
    const struct stack_reply *(*reply_in_callback)(struct jvmti_stacks *callbacks,
                                                   const struct trace_request *request,
                                                   size_t *size);
    void (*keep_callback_reply)(struct jvmti_stacks *callbacks);

    /* The last trace. */
    uint32_t last_number;
    bool has_walked;
    struct trace_start start;
    unsigned char *joined; /* `start`, and then the first piece of the walker's trace */
};

enum stack_thread_state {
    STACK_THREAD_AWAKE,
    STACK_THREAD_CALLED,
    STACK_THREAD_ASLEEP
};

extern atomic_int stack_thread_state;

/* The back end's signal-safe members. */
void portable_trace(void *tracer, const struct trace_request *request, struct trace *trace);
void portable_trace_delivered(void *tracer);

/* Signal-safe. */
void stack_thread_wake(void);
