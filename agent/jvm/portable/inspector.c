#include "agent/jvm/portable/inspector.h"

#include "agent/jvm/openj9/extended_frames.h"
#include "agent/jvm/portable/extensions.h"

#include <stdlib.h>

enum {
    /* can_support_virtual_threads, which the headers of older JDKs leave unnamed. */
    VIRTUAL_THREADS_CAPABILITY = 44
};

/* Frames in the JVM's own form. */
struct given {
    void *frames;
    size_t capacity;
    jint count; /* negative if there are none to be had */
};

struct inspector {
    struct inspector_means means;
    struct given own;
    struct given lone; /* for a list of one thread */
    struct raw_frame *frames;
    size_t capacity;
    jvmtiStackInfo *many; /* OpenJ9's differ only in what their frames are */
    uint32_t depth_of_many;
};

static const struct raw_stack unavailable = {.end = WALK_NO_JAVA_FRAMES};

struct inspector_means inspector_find_means(jvmtiEnv *jvmti, enum frame_kind kind) {
    struct inspector_means means = {.jvmti = jvmti, .kind = kind};
    means.extended_traces = extension_function(jvmti, OPENJ9_GET_STACK_TRACES);
    if (means.extended_traces)
        means.extended_trace = extension_function(jvmti, OPENJ9_GET_STACK_TRACE);
    means.virtual_thread_of =
        extension_function(jvmti, "com.sun.hotspot.functions.GetVirtualThread");
    return means;
}

struct inspector *inspector_new(const struct inspector_means *means) {
    struct inspector *inspector = calloc(1, sizeof *inspector);
    if (inspector)
        inspector->means = *means;
    return inspector;
}

void inspector_free(struct inspector *inspector) {
    if (!inspector)
        return;
    free(inspector->own.frames);
    free(inspector->lone.frames);
    free(inspector->frames);
    free(inspector);
}

static struct raw_frame convert(const struct inspector *inspector, const void *given, size_t at) {
    if (!inspector->means.extended_trace) {
        const jvmtiFrameInfo *frame = (const jvmtiFrameInfo *)given + at;
        return (struct raw_frame){(jint)frame->location, inspector->means.kind, frame->method};
    }
    const struct openj9_frame *frame = (const struct openj9_frame *)given + at;
    return (struct raw_frame){(jint)frame->location, openj9_frame_kind(frame), frame->method};
}

static struct raw_stack convert_all(struct inspector *inspector, const void *given, jint count,
                                    uint32_t depth) {
    if (count < 0)
        return unavailable;
    if (!array_reserve(&inspector->frames, &inspector->capacity, count + 1,
                       sizeof *inspector->frames))
        return (struct raw_stack){.end = WALK_OVERLOADED};
    for (jint i = 0; i < count; i++)
        inspector->frames[i] = convert(inspector, given, i);
    return (struct raw_stack){inspector->frames, count,
                              (uint32_t)count < depth ? WALK_ROOT : WALK_TRUNCATED};
}

static void take(const struct inspector_means *means, jthread thread, uint32_t depth,
                 struct given *given) {
    jvmtiEnv *jvmti = means->jvmti;
    jvmtiError problem;
    if (!array_reserve(&given->frames, &given->capacity, depth, sizeof(struct openj9_frame)))
        problem = JVMTI_ERROR_OUT_OF_MEMORY;
    else if (means->extended_trace)
        problem = means->extended_trace(jvmti, (jint)OPENJ9_WITH_KINDS, thread, (jint)0,
                                        (jint)depth, given->frames, &given->count);
    else
        problem =
            (*jvmti)->GetStackTrace(jvmti, thread, 0, (jint)depth, given->frames, &given->count);
    if (problem)
        given->count = -1;
}

struct raw_stack inspector_take(struct inspector *inspector, jthread thread, uint32_t depth) {
    take(&inspector->means, thread, depth, &inspector->own);
    return convert_all(inspector, inspector->own.frames, inspector->own.count, depth);
}

void inspector_take_many(struct inspector *inspector, const jthread *threads, size_t count,
                         uint32_t depth) {
    jvmtiEnv *jvmti = inspector->means.jvmti;
    inspector->depth_of_many = depth;
    inspector->lone.count = -1;
    /* This stops no other thread, and some JDKs crash on a list of one that is just ending. */
    if (count == 1)
        take(&inspector->means, threads[0], depth, &inspector->lone);
    if (count <= 1)
        return;
    jvmtiStackInfo *stacks = NULL;
    jvmtiError problem =
        inspector->means.extended_trace
            ? inspector->means.extended_traces(jvmti, (jint)OPENJ9_WITH_KINDS, (jint)count, threads,
                                               (jint)depth, &stacks)
            : (*jvmti)->GetThreadListStackTraces(jvmti, (jint)count, threads, (jint)depth, &stacks);
    inspector->many = problem ? NULL : stacks;
}

struct raw_stack inspector_fetch(struct inspector *inspector, size_t index) {
    if (!inspector->many)
        return convert_all(inspector, inspector->lone.frames, inspector->lone.count,
                           inspector->depth_of_many);
    const jvmtiStackInfo *stack = &inspector->many[index];
    if (!(stack->state & JVMTI_THREAD_STATE_ALIVE))
        return unavailable;
    return convert_all(inspector, stack->frame_buffer, stack->frame_count,
                       inspector->depth_of_many);
}

void inspector_forget_many(struct inspector *inspector) {
    jvmti_free(inspector->means.jvmti, inspector->many);
    inspector->many = NULL;
}

/* The capability slows virtual threads a little, so it is taken only once one has been met. */
jthread inspector_mounted_thread(struct inspector *inspector, jthread carrier) {
    jvmtiEnv *jvmti = inspector->means.jvmti;
    jthread mounted = NULL;
    if (!inspector->means.virtual_thread_of)
        return NULL;
    jvmtiError problem = inspector->means.virtual_thread_of(jvmti, carrier, &mounted);
    if (problem == JVMTI_ERROR_MUST_POSSESS_CAPABILITY) {
        jvmtiCapabilities wanted = {0};
        ((unsigned char *)&wanted)[VIRTUAL_THREADS_CAPABILITY / 8] =
            1 << VIRTUAL_THREADS_CAPABILITY % 8;
        (*jvmti)->AddCapabilities(jvmti, &wanted);
        problem = inspector->means.virtual_thread_of(jvmti, carrier, &mounted);
    }
    return problem ? NULL : mounted;
}
