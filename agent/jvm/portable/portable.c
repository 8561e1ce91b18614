#include "agent/jvm/portable/portable.h"

#include "agent/jvm/jvm.h"
#include "agent/jvm/openj9/openj9.h"
#include "agent/jvm/openj9/signal_stack.h"
#include "agent/jvm/portable/asker.h"
#include "agent/jvm/portable/bindings.h"
#include "agent/jvm/portable/java_threads.h"
#include "agent/jvm/portable/reader.h"
#include "agent/jvm/portable/thread_ids.h"
#include "arch/host.h"
#include "walker/core/sites.h"

#include <stdlib.h>

static struct {
    struct portable_setup setup;
    struct inspector_means means;
    struct thread_ids *thread_ids;
    struct answerer *answerer;
    struct backend backend;
} portable;

static bool describe_thread(JNIEnv *jni, jthread java_thread,
                            struct thread_description *description) {
    *description =
        (struct thread_description){.tid = thread_ids_find(portable.thread_ids, jni, java_thread)};
    return description->tid > 0;
}

static void thread_joined(struct thread *thread, JNIEnv *jni, jthread java_thread,
                          bool is_current) {
    if (portable.setup.is_openj9 && is_current)
        signal_stack_install();
    if (portable.setup.walks_async)
        thread->vm_thread = is_current ? (uintptr_t)jni : openj9_thread_env(java_thread);
    java_threads_set(thread, jni, java_thread);
}

static void thread_left(struct thread *thread, JNIEnv *jni) {
    java_threads_set(thread, jni, NULL);
}

static void tracer_free(void *context) {
    struct portable_tracer *tracer = context;
    if (tracer->walker)
        walker_free(tracer->walker);
    asker_close_channel(tracer->channel);
    answerer_free(tracer->callbacks);
    free(tracer->async_frames);
    free(tracer->joined);
    free(tracer);
}

static void *tracer_new(struct modules *modules) {
    struct portable_tracer *tracer = malloc(sizeof *tracer);
    if (!tracer)
        return NULL;
    bool walks_async = portable.setup.walks_async;
    *tracer = (struct portable_tracer){
        .walker = walker_new(host_cpu(), modules, NULL),
        .channel = asker_open_channel(),
        .needs_signal_stack = portable.setup.is_openj9,
        .async_frames = walks_async ? malloc(JAVA_DEPTH_LIMIT * sizeof(struct raw_frame)) : NULL,
        .callbacks = answerer_new(&portable.means, SOURCE_CALLBACK),
        .answer_in_callback = answerer_answer_here,
        .keep_callback_answer = answerer_delivered,
        .joined =
            malloc(sizeof(struct trace_start) + sizeof(struct trace_header) + DEFINITIONS_CAPACITY),
    };
    if (tracer->walker && tracer->channel && (tracer->async_frames || !walks_async) &&
        tracer->callbacks && tracer->joined)
        return tracer;
    tracer_free(tracer);
    return NULL;
}

static size_t touched(const struct ring *ring) {
    return smaller(ring->head, ring->capacity);
}

/* The asker's memory is counted with the lane that came first. */
static size_t tracer_memory(const void *context) {
    static const void *first;
    const struct portable_tracer *tracer = context;
    first = first ? first : tracer;
    return walker_memory(tracer->walker) + answerer_memory(tracer->callbacks) +
           touched(&tracer->channel->questions) + touched(&tracer->channel->answers) +
           (tracer == first ? answerer_memory(portable.answerer) : 0);
}

static bool is_listed(pid_t tid) {
    return thread_find(tid) != NULL;
}

static void sweep_signal_stacks(struct modules *modules) {
    (void)modules;
    signal_stack_sweep(is_listed);
}

/* Stacks do without whichever of these the JVM refuses. */
static void add_capabilities(jvmtiEnv *jvmti) {
    (*jvmti)->AddCapabilities(jvmti, &(jvmtiCapabilities){.can_get_line_numbers = true});
    (*jvmti)->AddCapabilities(jvmti, &(jvmtiCapabilities){.can_get_source_file_name = true});
}

static struct backend describe_backend(const struct portable_setup *setup) {
    static const char bias[] = "Java frames are taken at the thread's next safepoint, after the "
                               "sample, so time is biased towards safepoints";
    return (struct backend){
        .name = setup->walks_async ? "openj9" : "portable",
        .bias = setup->walks_async ? NULL : bias,
        .describe_thread = describe_thread,
        .thread_joined = thread_joined,
        .thread_left = thread_left,
        .tracer_new = tracer_new,
        .tracer_free = tracer_free,
        .tracer_memory = tracer_memory,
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
    jvmtiEnv *jvmti = jvm_jvmti();
    add_capabilities(jvmti);
    jvmtiEnv *jvmti_for_bindings = jvm_new_jvmti();
    if (jvmti_for_bindings)
        bindings_follow(jvmti_for_bindings);
    portable.setup = *setup;
    portable.means =
        inspector_find_means(jvmti, setup->only_interprets ? FRAME_INTERPRETED : FRAME_JAVA);
    portable.backend = describe_backend(setup);
    portable.thread_ids = thread_ids_new(jvmti, jni, setup->structs);
    portable.answerer = answerer_new(&portable.means, SOURCE_ASKER);
    if (!portable.thread_ids || !portable.answerer)
        fail(error, "out of memory");
    else if (asker_start(setup->java_vm, jni, portable.answerer, error))
        return &portable.backend;
    thread_ids_free(portable.thread_ids);
    answerer_free(portable.answerer);
    return NULL;
}
