/* AsyncGetCallTrace, with which HotSpot and OpenJ9 give a thread's Java frames in a handler. */
#pragma once

#include "agent/jvm/portable/java_stack.h"

#include <stdatomic.h>

struct async_frame {
    jint location; /* negative in a native method */
    jmethodID method;
};

struct async_trace {
    uintptr_t env;
    jint depth; /* negative on failure */
    struct async_frame *frames;
};

/* HotSpot's failures from one to the other are for a thread that is not running Java code. */
enum {
    ASYNC_COLLECTING = -2,
    ASYNC_NOT_WALKABLE_OUTSIDE_JAVA = -4,
};

typedef void async_walk_function(struct async_trace *trace, jint depth, void *ucontext);

/* For handlers. NULL while it must not be called. */
extern async_walk_function *_Atomic async_walker;

/* Sets `async_walker`, from now until the JVM ends, and takes over the callbacks of `jvmti`. False
 * if the JVM refuses class events. Not signal-safe. */
bool async_walker_start(async_walk_function *walker, jvmtiEnv *jvmti, JNIEnv *jni);
