#include "agent/jvm/portable/jvmti_stacks.h"

#include "agent/jvm/jvm.h"
#include "agent/jvm/portable/method_cache.h"
#include "agent/jvm/virtual_threads.h"

#include <stdlib.h>

enum {

    /* Asks which frames are compiled, and which of those are inlined. */
    OPENJ9_WITH_KINDS = 4 | 8,
};

/* Frames in the JVM's own form. */
struct given {
    void *frames;
    size_t capacity;
    jint count; /* negative if there are none to be had */
};

/* OpenJ9's extension has frames that say how they run. */
struct openj9_frame {
    jmethodID method;
    jlocation location;
    jlocation unused_pc;
    jint type;
    void *unused_address;
};

struct jvmti_stacks {
    struct given own;
    struct given lone; /* for a list of one thread */
    struct raw_frame *frames;
    size_t capacity;
    jvmtiStackInfo *many; /* OpenJ9's differ only in what their frames are */
    uint32_t depth_of_many;

    struct method_cache *cache;
    struct stack_reply *reply;
    size_t reply_capacity;
    struct catalog *undelivered;
};

static struct {
    enum frame_kind kind; /* of every frame, unless the JVM can tell */
    /* NULL where it has none. */
    jvmtiExtensionFunction extended_trace;
    jvmtiExtensionFunction extended_traces;
    jvmtiExtensionFunction virtual_thread_of;
} jvm;

static const struct raw_stack unavailable = {.end = WALK_NO_JAVA_FRAMES};

void jvmti_stacks_prepare(enum frame_kind kind) {
    jvmtiEnv *jvmti = jvm_jvmti();
    jvm.kind = kind;
    jvm.extended_traces = jvm_extension(jvmti, "com.ibm.GetThreadListStackTracesExtended");
    if (jvm.extended_traces)
        jvm.extended_trace = jvm_extension(jvmti, "com.ibm.GetStackTraceExtended");
    jvm.virtual_thread_of = jvm_extension(jvmti, "com.sun.hotspot.functions.GetVirtualThread");
    method_cache_prepare();
}

struct jvmti_stacks *jvmti_stacks_new(enum frame_source source) {
    struct jvmti_stacks *stacks = calloc(1, sizeof *stacks);
    if (stacks && (stacks->cache = method_cache_new(source, SOURCE_COUNT)))
        return stacks;
    free(stacks);
    return NULL;
}

void jvmti_stacks_free(struct jvmti_stacks *stacks) {
    if (stacks)
        free(stacks->cache);
    free(stacks);
}

size_t jvmti_stacks_memory(const struct jvmti_stacks *stacks) {
    return method_cache_memory(stacks->cache);
}

static struct raw_frame convert(const void *given, size_t at) {
    if (!jvm.extended_trace) {
        const jvmtiFrameInfo *frame = (const jvmtiFrameInfo *)given + at;
        return (struct raw_frame){(jint)frame->location, jvm.kind, frame->method};
    }
    const struct openj9_frame *frame = (const struct openj9_frame *)given + at;
    static const enum frame_kind kinds[] = {FRAME_INTERPRETED, FRAME_COMPILED, FRAME_INLINED};
    enum frame_kind kind =
        (unsigned)frame->type < COUNT_OF(kinds) ? kinds[frame->type] : FRAME_JAVA;
    return (struct raw_frame){(jint)frame->location, kind, frame->method};
}

static struct raw_stack convert_all(struct jvmti_stacks *stacks, const void *given, jint count,
                                    uint32_t depth) {
    if (count < 0)
        return unavailable;
    if (!array_reserve(&stacks->frames, &stacks->capacity, count + 1, sizeof *stacks->frames))
        return (struct raw_stack){.end = WALK_OVERLOADED};
    for (jint i = 0; i < count; i++)
        stacks->frames[i] = convert(given, i);
    return (struct raw_stack){stacks->frames, count,
                              (uint32_t)count < depth ? WALK_ROOT : WALK_TRUNCATED};
}

static void take(jthread thread, uint32_t depth, struct given *given) {
    jvmtiEnv *jvmti = jvm_jvmti();
    jvmtiError problem;
    if (!array_reserve(&given->frames, &given->capacity, depth, sizeof(struct openj9_frame)))
        problem = JVMTI_ERROR_OUT_OF_MEMORY;
    else if (jvm.extended_trace)
        problem = jvm.extended_trace(jvmti, (jint)OPENJ9_WITH_KINDS, thread, (jint)0, (jint)depth,
                                     given->frames, &given->count);
    else
        problem =
            (*jvmti)->GetStackTrace(jvmti, thread, 0, (jint)depth, given->frames, &given->count);
    if (problem)
        given->count = -1;
}

struct raw_stack jvmti_stacks_take(struct jvmti_stacks *stacks, jthread thread, uint32_t depth) {
    take(thread, depth, &stacks->own);
    return convert_all(stacks, stacks->own.frames, stacks->own.count, depth);
}

void jvmti_stacks_take_many(struct jvmti_stacks *stacks, const jthread *threads, size_t count,
                            uint32_t depth) {
    jvmtiEnv *jvmti = jvm_jvmti();
    stacks->depth_of_many = depth;
    stacks->lone.count = -1;
    /* This stops no other thread, and some JDKs crash on a list of one that is just ending. */
    if (count == 1)
        take(threads[0], depth, &stacks->lone);
    if (count <= 1)
        return;
    jvmtiStackInfo *many = NULL;
    jvmtiError problem =
        jvm.extended_trace
            ? jvm.extended_traces(jvmti, (jint)OPENJ9_WITH_KINDS, (jint)count, threads, (jint)depth,
                                  &many)
            : (*jvmti)->GetThreadListStackTraces(jvmti, (jint)count, threads, (jint)depth, &many);
    stacks->many = problem ? NULL : many;
}

struct raw_stack jvmti_stacks_fetch(struct jvmti_stacks *stacks, size_t index) {
    if (!stacks->many)
        return convert_all(stacks, stacks->lone.frames, stacks->lone.count, stacks->depth_of_many);
    const jvmtiStackInfo *stack = &stacks->many[index];
    if (!(stack->state & JVMTI_THREAD_STATE_ALIVE))
        return unavailable;
    return convert_all(stacks, stack->frame_buffer, stack->frame_count, stacks->depth_of_many);
}

void jvmti_stacks_forget_many(struct jvmti_stacks *stacks) {
    jvmti_free(jvm_jvmti(), stacks->many);
    stacks->many = NULL;
}

/* The capability slows virtual threads a little, so it is taken only once one has been met. */
jthread jvmti_stacks_mounted_thread(jthread carrier) {
    jvmtiEnv *jvmti = jvm_jvmti();
    jthread mounted = NULL;
    if (!jvm.virtual_thread_of)
        return NULL;
    jvmtiError problem = jvm.virtual_thread_of(jvmti, carrier, &mounted);
    if (problem == JVMTI_ERROR_MUST_POSSESS_CAPABILITY && virtual_threads_add_capability(jvmti))
        problem = jvm.virtual_thread_of(jvmti, carrier, &mounted);
    return problem ? NULL : mounted;
}

/* Methods that are gone leave one gap for each unbroken row of them. */
static void close_up_gaps(struct stack_reply *reply) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < reply->depth; i++) {
        if (!reply->frames[i])
            reply->gap = WALK_UNLOADED_CLASS;
        if (reply->frames[i] || kept == 0 || reply->frames[kept - 1])
            reply->frames[kept++] = reply->frames[i];
    }
    reply->depth = kept;
}

struct stack_reply *jvmti_stacks_name(struct jvmti_stacks *stacks, JNIEnv *jni,
                                      struct raw_stack stack, bool wants_lines,
                                      const char *virtual_thread, size_t *size) {
    catalog_release(stacks->undelivered);
    stacks->undelivered = NULL;
    size_t name_size = virtual_thread ? strlen(virtual_thread) + 1 : 0;
    size_t most = sizeof(struct stack_reply) + (stack.depth + 1) * sizeof(void *) + name_size;
    if (!array_reserve(&stacks->reply, &stacks->reply_capacity, most, 1))
        return NULL;

    struct stack_reply *reply = stacks->reply;
    *reply = (struct stack_reply){.depth = stack.depth, .end = stack.end};
    if (stack.depth > 0) {
        reply->catalog = method_cache_name(stacks->cache, jni, stack, wants_lines, reply->frames);
        if (!(stacks->undelivered = reply->catalog))
            return NULL;
    }
    close_up_gaps(reply);
    reply->is_on_virtual_thread = virtual_thread != NULL;
    if (virtual_thread)
        memcpy(reply->frames + reply->depth, virtual_thread, name_size);
    *size = sizeof *reply + reply->depth * sizeof(void *) + align_up(name_size, sizeof(void *));
    return reply;
}

void jvmti_stacks_delivered(struct jvmti_stacks *stacks) {
    stacks->undelivered = NULL;
}

const struct stack_reply *jvmti_stacks_reply_here(struct jvmti_stacks *stacks,
                                                  const struct trace_request *request,
                                                  size_t *size) {
    uint32_t depth = smaller(request->walk.max_depth, JAVA_DEPTH_LIMIT);
    return jvmti_stacks_name(stacks, request->jni, jvmti_stacks_take(stacks, NULL, depth),
                             request->walk.wants_lines, NULL, size);
}
