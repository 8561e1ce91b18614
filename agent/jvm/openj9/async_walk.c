#include "agent/jvm/openj9/async_walk.h"

async_walk_function *_Atomic async_walker;
struct interpreter_code interpreter_code;

struct raw_stack async_walk(uintptr_t env, void *ucontext, struct raw_frame *frames,
                            uint32_t depth) {
    async_walk_function *walk = async_walker;
    if (!walk || !env)
        return (struct raw_stack){.end = WALK_NO_JAVA_FRAMES};
    struct async_trace trace = {.env = env, .frames = frames};
    walk(&trace, (jint)depth, ucontext);
    if (trace.depth < 0)
        return (struct raw_stack){.end = WALK_UNKNOWN_FRAME};
    for (jint i = 0; i < trace.depth; i++)
        frames[i].kind = FRAME_JAVA;
    return (struct raw_stack){frames, trace.depth,
                              (uint32_t)trace.depth < depth ? WALK_ROOT : WALK_TRUNCATED};
}
