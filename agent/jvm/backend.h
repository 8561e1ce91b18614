/* What differs between JVMs: how a thread is known, what a handler writes about its stack, and how
 * that becomes frames. Each lane has a tracer, which writes, and a reader. */
#pragma once

#include "agent/options/options.h"
#include "agent/threads/thread_table.h"
#include "walker/walker.h"

#include <jvmti.h>

struct allocation;

/* What a back end can tell about a thread from the outside. */
struct thread_description {
    pid_t tid;
    uintptr_t stack_low; /* both 0 if unknown */
    uintptr_t stack_high;
};

struct trace_request {
    struct walk_request walk;
    struct thread *thread; /* the calling one; a temporary with number 0 if it is not listed */
    bool is_cpu_sample;
    void *ucontext; /* NULL outside a signal handler */
    JNIEnv *jni;    /* NULL inside one */
};

/* Members marked as optional may be NULL. */
struct backend {
    const char *name;
    const char *bias;  /* how it distorts the picture, for the log and the metadata; or NULL */
    bool copies_names; /* into the trace, so that it can wait to be read */

    /* For threads that were there first. False if it is not running, or cannot be told. */
    bool (*describe_thread)(JNIEnv *jni, jthread java_thread,
                            struct thread_description *description);
    /* Sets `vm_thread`, and may set `backend_state` to a global reference for keep_reference().
     * `thread` is a temporary, as the list is not locked. On another thread unless `is_current`. */
    void (*thread_joined)(struct thread *thread, JNIEnv *jni, jthread java_thread, bool is_current);
    /* Optional. Called with the thread list locked, and with NULL as the thread leaves. Returns a
     * reference for the caller to delete, or NULL. */
    jthread (*keep_reference)(struct thread *thread, jthread reference);
    /* Optional. True if it can tell by itself that a thread has left, and will do so from now on.
     */
    bool (*watches_for_leaving)(JNIEnv *jni);

    /* Optional, signal-safe, and about the calling thread. The id is that of the running
     * Java thread, which matters if it is a virtual one; 0 if unknown. */
    bool (*awaits_monitor)(const struct thread *thread);
    uint64_t (*java_thread_id)(const struct thread *thread);
    bool (*thread_name)(const struct thread *thread, char *name, size_t capacity);

    /* Optional. As java_thread_describe_allocation(), for a local reference of the calling thread.
     */
    bool (*describe_allocation)(JNIEnv *jni, jobject object, struct allocation *allocation);

    /* A small one is for a spare lane, as after walker_make_small(). */
    void *(*tracer_new)(struct modules *modules, bool is_small);
    void (*tracer_free)(void *tracer);
    void (*tracer_tend)(void *tracer); /* now and then, unclaimed; may be NULL */
    size_t (*tracer_memory)(const void *tracer);
    /* For the tracer and its reader together, as walker_limit_memory(). */
    void (*tracer_limit_memory)(void *tracer, size_t bytes);
    /* These two must be signal-safe. They are as walker_walk() and walker_trace_delivered(). */
    void (*trace)(void *tracer, const struct trace_request *request, struct trace *trace);
    void (*trace_delivered)(void *tracer);

    /* The rest runs on the drain thread, which is not attached to the JVM. */
    void *(*reader_new)(struct modules *modules);
    void (*reader_free)(void *reader);
    size_t (*reader_memory)(const void *reader);
    /* Gets every delivered trace of its lane, in order. Returns the frame ids' generation. */
    uint32_t (*read)(void *reader, const void *bytes, size_t size, struct stack *stack);
    /* Optional. Before each round. */
    void (*update)(struct modules *modules);
};

/* As early as possible, and once. */
void backend_prepare(JavaVM *java_vm, enum backend_choice choice);

/* Once the JVM is live, on one of its threads. NULL, with the reason, if none can run. */
const struct backend *backend_start(jvmtiEnv *jvmti, JNIEnv *jni, struct error *error);

/* Usually so from the start. */
bool backend_is_verified(void);

/* Call from JVMTI events that have Java frames below them, until it returns true. If the back end
 * has proved wrong, `*backend` is then another, or NULL with the reason. */
bool backend_verify(jvmtiEnv *jvmti, JNIEnv *jni, const struct backend **backend,
                    struct error *error);

/* Whether this JVM is known to have the -XX flag switched on. */
bool backend_jvm_flag(const char *name);

/* NULL until sampling has begun. A handler may read it. */
extern const struct backend *_Atomic backend_in_use;
