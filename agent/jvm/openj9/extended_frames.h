/* OpenJ9's JVMTI extension for stacks whose frames say how they run. */
#pragma once

#include "agent/jvm/portable/java_stack.h"

#define OPENJ9_GET_STACK_TRACE "com.ibm.GetStackTraceExtended"
#define OPENJ9_GET_STACK_TRACES "com.ibm.GetThreadListStackTracesExtended"

enum {
    /* Asks which frames are compiled, and which of those are inlined. */
    OPENJ9_WITH_KINDS = 4 | 8
};

struct openj9_frame {
    jmethodID method;
    jlocation location;
    jlocation unused_pc;
    jint type;
    void *unused_address;
};

static inline enum frame_kind openj9_frame_kind(const struct openj9_frame *frame) {
    static const enum frame_kind kinds[] = {FRAME_INTERPRETED, FRAME_COMPILED, FRAME_INLINED};
    return (unsigned)frame->type < COUNT_OF(kinds) ? kinds[frame->type] : FRAME_JAVA;
}
