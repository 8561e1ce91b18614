/* Turns a stack into a reply that says how far it can be trusted. For the stack thread alone.
 * `thread` is NULL if it has left, and the results are as those of jvmti_stacks_name(). */
#pragma once

#include "agent/jvm/portable/jvmti_stacks.h"

/* For a stack that has just been taken from `thread`. */
struct stack_reply *validate_later_stack(struct jvmti_stacks *stacks, JNIEnv *jni,
                                         const struct stack_request *request, jthread thread,
                                         struct raw_stack stack, size_t *size);

/* For a request that brings its frames. */
struct stack_reply *validate_async_stack(struct jvmti_stacks *stacks, JNIEnv *jni,
                                         const struct stack_request *request, jthread thread,
                                         size_t *size);

/* A thread that is found in the sampled native method may have left it and called it again. That
 * does no harm while it always calls from one place, so this notices when it does not.
 * Zero-initialised is empty. */
struct caller_history {
    struct native_call {
        uint64_t key; /* of the thread and the method */
        uint64_t callers;
        uint8_t changes; /* a bit for each of the last stacks */
    } calls[1024];
};

/* Notes a stack whose leaf is a native method. True if its callers have kept changing of late. */
bool caller_history_note(struct caller_history *history, pid_t tid, struct raw_stack stack,
                         bool lines_matter);
