#include "agent/jvm/portable/validation.h"

#include "agent/jvm/jvm.h"
#include "agent/jvm/portable/splice.h"
#include "agent/threads/scheduler.h"
#include "support/hash.h"

static struct caller_history history;

static uint64_t hash_callers(struct raw_stack stack, bool lines_matter) {
    uint64_t hash = 0;
    for (uint32_t i = 1; i < stack.depth; i++) {
        hash = hash_word(hash ^ (uintptr_t)stack.frames[i].method);
        hash += lines_matter ? stack.frames[i].location : 0;
    }
    return hash;
}

bool caller_history_note(struct caller_history *history, pid_t tid, struct raw_stack stack,
                         bool lines_matter) {
    uint64_t key = hash_word(hash_word(tid) ^ (uintptr_t)stack.frames[0].method);
    uint64_t callers = hash_callers(stack, lines_matter);
    struct native_call *call = &history->calls[key % COUNT_OF(history->calls)];
    if (call->key != key)
        *call = (struct native_call){key, callers, 0};
    call->changes = (uint8_t)(call->changes << 1 | (callers != call->callers));
    call->callers = callers;
    /* Just after one change, the native frames may be the earlier call's. */
    return (call->changes & 1) || __builtin_popcount(call->changes) > 1;
}

/* From a state that is out of date, an asynchronous walker can make up a short stack and call
 * it whole. Its root gives it away: these are the methods that JVMTI has shown at a root. */
static jmethodID roots[1024];

static size_t place_of(jmethodID method) {
    return hash_word((uintptr_t)method) % COUNT_OF(roots);
}

static void learn_root(struct raw_stack stack) {
    if (stack.depth == 0 || stack.end != WALK_ROOT)
        return;
    jmethodID root = stack.frames[stack.depth - 1].method;
    roots[place_of(root)] = root;
}

/* A thread may be gone before it can be looked at, and a look at a carrier shows another root. */
static bool starts_threads(const struct java_method *method) {
    return strcmp(method->name, "run") == 0 ||
           strcmp(method->class_name, "jdk/internal/vm/Continuation") == 0;
}

static bool has_known_root(struct raw_stack stack, const struct frame *named_root) {
    if (stack.depth == 0 || stack.end != WALK_ROOT)
        return true;
    jmethodID root = stack.frames[stack.depth - 1].method;
    return roots[place_of(root)] == root || (named_root && starts_threads(named_root->method));
}

/* Only a native method has native frames, or can put a thread to sleep for long. */
static enum java_timing timing_of(const struct stack_request *request, struct raw_stack stack,
                                  const struct stack_reply *reply) {
    if (stack.depth == 0 || !frame_is_native_method(reply->frames[0]))
        return JAVA_LATER;
    if (scheduler_is_asleep(request->tid))
        return request->is_cpu_sample ? JAVA_AFTER_WORK : JAVA_LATER;
    return caller_history_note(&history, request->tid, stack, request->wants_lines) ? JAVA_UNSTEADY
                                                                                    : JAVA_LATER;
}

static bool carries_virtual_thread(const struct stack_reply *reply) {
    const struct frame *leaf = reply->depth > 0 ? reply->frames[0] : NULL;
    return leaf && strcmp(leaf->method->class_name, "jdk/internal/vm/Continuation") == 0;
}

/* 0 if it cannot be read. */
static uint64_t java_id_of(JNIEnv *jni, jthread thread) {
    jclass class = (*jni)->GetObjectClass(jni, thread);
    jfieldID field = (*jni)->GetFieldID(jni, class, "tid", "J");
    (*jni)->DeleteLocalRef(jni, class);
    return jvm_failed(jni) || !field ? 0 : (uint64_t)(*jni)->GetLongField(jni, thread, field);
}

/* JVMTI shows a carrier's own frames, and none of those that it is running. */
static struct stack_reply *reply_for_carrier(struct jvmti_stacks *stacks, JNIEnv *jni,
                                             const struct stack_request *request, jthread carrier,
                                             struct raw_stack *stack, size_t *size) {
    jthread mounted = jvmti_stacks_mounted_thread(carrier);
    *stack = mounted ? jvmti_stacks_take(stacks, mounted, request->depth)
                     : (struct raw_stack){.end = WALK_NO_JAVA_FRAMES};
    jvmtiThreadInfo info = {0};
    if (mounted && request->wants_thread_name &&
        (*jvm_jvmti())->GetThreadInfo(jvm_jvmti(), mounted, &info) != JVMTI_ERROR_NONE)
        info = (jvmtiThreadInfo){0};
    const char *name = info.name ? info.name : "";
    struct stack_reply *reply =
        jvmti_stacks_name(stacks, jni, *stack, request->wants_lines, mounted ? name : NULL, size);
    if (reply && mounted)
        reply->virtual_thread_id = java_id_of(jni, mounted);
    jvmti_free(jvm_jvmti(), info.name);
    (*jni)->DeleteLocalRef(jni, info.thread_group);
    (*jni)->DeleteLocalRef(jni, info.context_class_loader);
    (*jni)->DeleteLocalRef(jni, mounted);
    return reply;
}

struct stack_reply *validate_later_stack(struct jvmti_stacks *stacks, JNIEnv *jni,
                                         const struct stack_request *request, jthread thread,
                                         struct raw_stack stack, size_t *size) {
    learn_root(stack);
    struct stack_reply *reply =
        jvmti_stacks_name(stacks, jni, stack, request->wants_lines, NULL, size);
    if (reply && carries_virtual_thread(reply))
        reply = reply_for_carrier(stacks, jni, request, thread, &stack, size);
    if (reply)
        reply->timing = timing_of(request, stack, reply);
    return reply;
}

/* Whether `whole` has all the frames of `part` at its leaf, and then more. */
static bool continues(struct raw_stack whole, struct raw_stack part) {
    if (whole.depth <= part.depth)
        return false;
    for (uint32_t i = 0; i < part.depth; i++) {
        if (whole.frames[i].method != part.frames[i].method)
            return false;
    }
    return true;
}

static struct raw_stack cut_at(struct raw_stack stack, uint32_t depth) {
    return stack.depth <= depth ? stack : (struct raw_stack){stack.frames, depth, WALK_TRUNCATED};
}

struct stack_reply *validate_async_stack(struct jvmti_stacks *stacks, JNIEnv *jni,
                                         const struct stack_request *request, jthread thread,
                                         size_t *size) {
    struct raw_stack stack = {request->frames, request->depth, request->end};
    struct stack_reply *reply =
        jvmti_stacks_name(stacks, jni, stack, request->wants_lines, NULL, size);
    if (!reply)
        return NULL;
    const struct frame *root = reply->frames[reply->depth - 1];
    if (thread && !has_known_root(stack, root)) {
        struct raw_stack later = jvmti_stacks_take(stacks, thread, JAVA_DEPTH_LIMIT);
        learn_root(later);
        /* On 32-bit Arm the walker stops where native code has called Java. */
        if (frame_is_native_method(reply->frames[0]) && continues(later, stack))
            return validate_later_stack(stacks, jni, request, thread,
                                        cut_at(later, request->depth_limit), size);
    }
    if (!has_known_root(stack, root))
        reply->end = WALK_UNKNOWN_FRAME;
    reply->timing = JAVA_WITH_NATIVE;
    return reply;
}
