/* What a walk is asked for, and the stack that its reader gives back. */
#pragma once

#include "walker/core/stack_memory.h"
#include "walker/core/walk_end.h"
#include "walker/modules/modules.h"

enum {
    WALK_DEPTH_LIMIT = 1 << 16
};

struct walk_request {
    const struct registers *registers;
    struct stack_memory stack;
    uintptr_t vm_thread; /* the JavaThread, or 0 if there is none or it is not known */
    uint32_t max_depth;  /* in physical frames; inlining can make the stack deeper */
    bool java_only;      /* start at the thread's last Java frame, and skip native frames */
    bool wants_lines;
    bool wants_virtual_thread_name;
};

enum frame_kind {
    FRAME_INTERPRETED,
    FRAME_C1,
    FRAME_COMPILED,
    FRAME_JAVA, /* the JVM does not say how it runs */
    FRAME_INLINED,
    FRAME_STUB, /* generated code that is no method */
    FRAME_NATIVE,
};

/* Names are in the JVM's modified UTF-8, and never NULL. */
struct java_method {
    const char *class_name; /* java/lang/Thread */
    const char *name;
    const char *signature;   /* (I)V */
    const char *source_file; /* empty if unknown */
    bool is_hidden;          /* left out of Java's own stack traces */
};

#define FRAME_NO_ID UINT32_MAX

struct frame {
    /* Small and dense. Within one reader and generation, the same id means the same frame. */
    uint32_t id;
    uint16_t line; /* 0 if unknown */
    /* Like the id, but the same for all of a method's frames. 0 if there is none. */
    uint16_t method_number;
    uint8_t kind;
    union {
        const struct java_method *method;
        const char *stub_name;
        struct native_address native;
    };
};

static inline bool frame_is_java(const struct frame *frame) {
    return frame->kind <= FRAME_INLINED;
}

/* Frames are leaf first. A NULL among them stands for native callers that are missing, for the
 * reason `gap`. */
struct stack {
    const struct frame *const *frames;
    uint32_t depth;
    uint32_t plumbing; /* how many frames at the root only start the thread that runs Java */
    enum walk_end end;
    enum walk_end gap;
    const char *virtual_thread; /* its name in modified UTF-8, or ""; NULL if not on one */
    uint64_t virtual_thread_id; /* Java's; 0 if unknown */
};
