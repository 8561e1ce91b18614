/* A thread that is found in the sampled native method may have left it and called it again. That
 * does no harm while it always calls from one place, so this notices when it does not. */
#pragma once

#include "agent/jvm/portable/java_stack.h"

#include <sys/types.h>

/* Zero-initialised is empty. */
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
