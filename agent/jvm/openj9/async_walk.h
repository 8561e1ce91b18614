/* OpenJ9's AsyncGetCallTrace. Signal-safe, as far as OpenJ9 keeps that promise. */
#pragma once

#include "agent/jvm/portable/java_stack.h"

#include <stdatomic.h>

struct async_trace {
    uintptr_t env;
    jint depth; /* negative on failure */
    struct raw_frame *frames;
};

typedef void async_walk_function(struct async_trace *trace, jint depth, void *ucontext);

/* NULL while it must not be called. */
extern async_walk_function *_Atomic async_walker;

/* The library that holds the interpreter. Set before `async_walker`. */
extern struct interpreter_code {
    uintptr_t low;
    uintptr_t high;
} interpreter_code;

/* The interpreter keeps its place in registers, so the walker would start from an old one. */
static inline bool async_walk_is_possible_at(uintptr_t pc) {
    return pc < interpreter_code.low || pc >= interpreter_code.high;
}

/* Walks the calling thread, whose JNIEnv is `env`, into room for `depth` frames. */
struct raw_stack async_walk(uintptr_t env, void *ucontext, struct raw_frame *frames,
                            uint32_t depth);
