#include "agent/jvm/portable/portable.h"

#include "agent/jvm/jvm.h"
#include "agent/jvm/openj9/openj9.h"
#include "agent/jvm/openj9/signal_stack.h"
#include "agent/jvm/portable/stack_thread.h"
#include "agent/jvm/portable/thread_ids.h"
#include "arch/host.h"
#include "walker/core/sites.h"

#include <stdlib.h>

static struct {
    struct portable_setup setup;
    struct thread_ids *thread_ids;
    struct jvmti_stacks *stacks;
    struct backend backend;
} portable;

static bool describe_thread(JNIEnv *jni, jthread java_thread,
                            struct thread_description *description) {
    *description =
        (struct thread_description){.tid = thread_ids_find(portable.thread_ids, jni, java_thread)};
    return description->tid > 0;
}

static uintptr_t env_of(JNIEnv *jni, jthread java_thread) {
    return portable.setup.is_openj9 ? openj9_thread_env(java_thread)
                                    : thread_ids_hotspot_env(portable.thread_ids, jni, java_thread);
}

static void thread_joined(struct thread *thread, JNIEnv *jni, jthread java_thread,
                          bool is_current) {
    if (portable.setup.is_openj9 && is_current)
        signal_stack_install();
    if (portable.setup.walks_async)
        thread->vm_thread = is_current ? (uintptr_t)jni : env_of(jni, java_thread);
    thread->backend_state = (*jni)->NewGlobalRef(jni, java_thread);
}

static void tracer_free(void *context) {
    struct portable_tracer *tracer = context;
    if (tracer->walker)
        walker_free(tracer->walker);
    if (tracer->channel)
        tracer->channel->is_open = false;
    jvmti_stacks_free(tracer->callbacks);
    free(tracer->async_frames);
    free(tracer->joined);
    free(tracer);
}

static void *tracer_new(struct modules *modules, bool is_small) {
    struct portable_tracer *tracer = malloc(sizeof *tracer);
    if (!tracer)
        return NULL;
    bool walks_async = portable.setup.walks_async;
    *tracer = (struct portable_tracer){
        .walker = walker_new(host_cpu(), modules, NULL),
        .channel = stack_thread_open_channel(is_small),
        .is_openj9 = portable.setup.is_openj9,
        .async_frames = walks_async ? malloc(JAVA_DEPTH_LIMIT * sizeof(struct raw_frame)) : NULL,
        .callbacks = jvmti_stacks_new(SOURCE_CALLBACK),
        .reply_in_callback = jvmti_stacks_reply_here,
        .keep_callback_reply = jvmti_stacks_delivered,
        .joined =
            malloc(sizeof(struct trace_start) + sizeof(struct trace_header) + DEFINITIONS_CAPACITY),
    };
    if (tracer->walker && is_small)
        walker_make_small(tracer->walker);
    if (tracer->walker && tracer->channel && (tracer->async_frames || !walks_async) &&
        tracer->callbacks && tracer->joined)
        return tracer;
    tracer_free(tracer);
    return NULL;
}

static size_t touched(const struct ring *ring) {
    return smaller(ring->head, ring->capacity);
}

/* The stack thread's memory is counted with the lane that came first. */
static size_t tracer_memory(const void *context) {
    static const void *first;
    const struct portable_tracer *tracer = context;
    first = first ? first : tracer;
    return walker_memory(tracer->walker) + jvmti_stacks_memory(tracer->callbacks) +
           touched(&tracer->channel->requests) + touched(&tracer->channel->replies) +
           (tracer == first ? jvmti_stacks_memory(portable.stacks) : 0);
}

/* The caches of Java methods ask the budget themselves. */
static void tracer_limit_memory(void *context, size_t bytes) {
    walker_limit_memory(((struct portable_tracer *)context)->walker, bytes / 2);
}

static bool is_listed(pid_t tid) {
    return thread_find(tid) != NULL;
}

static void sweep_signal_stacks(struct modules *modules) {
    (void)modules;
    signal_stack_sweep(is_listed);
}

static struct backend describe_backend(const struct portable_setup *setup) {
    static const char bias[] = "Java frames are taken at the thread's next safepoint, after the "
                               "sample, so time is biased towards safepoints";
    return (struct backend){
        .name = !setup->walks_async ? "portable"
                : setup->is_openj9  ? "openj9"
                                    : "async",
        .bias = setup->walks_async ? NULL : bias,
        .describe_thread = describe_thread,
        .thread_joined = thread_joined,
        .keep_reference = stack_thread_keep_reference,
        .tracer_new = tracer_new,
        .tracer_free = tracer_free,
        .tracer_memory = tracer_memory,
        .tracer_limit_memory = tracer_limit_memory,
        .trace = portable_trace,
        .trace_delivered = portable_trace_delivered,
        .reader_new = portable_reader_new,
        .reader_free = portable_reader_free,
        .reader_memory = portable_reader_memory,
        .read = portable_read,
        .update = setup->is_openj9 ? sweep_signal_stacks : NULL,
    };
}

const struct backend *portable_start(const struct portable_setup *setup, JNIEnv *jni,
                                     struct error *error) {
    jvmti_stacks_prepare(setup->only_interprets ? FRAME_INTERPRETED : FRAME_JAVA);
    portable.setup = *setup;
    portable.backend = describe_backend(setup);
    portable.thread_ids = thread_ids_new(jvm_jvmti(), jni, setup->structs);
    portable.stacks = jvmti_stacks_new(SOURCE_STACK_THREAD);
    if (!portable.thread_ids || !portable.stacks)
        fail(error, "out of memory");
    else if (stack_thread_start(jni, portable.stacks, error))
        return &portable.backend;
    thread_ids_free(portable.thread_ids);
    jvmti_stacks_free(portable.stacks);
    return NULL;
}
