/* Java frames as JVMTI gives them, before and after they are named. */
#pragma once

#include "walker/core/frame.h"

#include <jvmti.h>

enum {
    JAVA_DEPTH_LIMIT = 1 << 14
};

struct raw_frame {
    jint location; /* negative in a native method */
    uint8_t kind;
    jmethodID method;
};

/* Leaf first. */
struct raw_stack {
    const struct raw_frame *frames;
    uint32_t depth;
    enum walk_end end;
};

/* What the `method` of each named frame points into. */
struct named_method {
    struct java_method names;
    bool is_native;
    uintptr_t function; /* that implements it, or 0 */
};

static inline const struct named_method *frame_named_method(const struct frame *frame) {
    return (const struct named_method *)frame->method;
}

static inline bool frame_is_native_method(const struct frame *frame) {
    return frame && frame_named_method(frame)->is_native;
}
