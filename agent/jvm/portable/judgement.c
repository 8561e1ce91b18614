#include "agent/jvm/portable/judgement.h"

#include "agent/jvm/jvm.h"
#include "agent/jvm/openj9/roots.h"
#include "agent/jvm/portable/caller_history.h"
#include "agent/jvm/portable/splice.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static struct caller_history history;
static struct roots roots;

static bool is_asleep(pid_t tid) {
    char text[128];
    (void)snprintf(text, sizeof text, "/proc/self/task/%d/stat", tid);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    text[size > 0 ? size : 0] = '\0';
    const char *name_end = strrchr(text, ')');
    return name_end && strncmp(name_end, ") S", 3) == 0;
}

/* Only a native method has native frames, or can put a thread to sleep for long. */
static enum java_timing timing_of(const struct question *question, struct raw_stack stack,
                                  const struct answer *answer) {
    if (answer->depth == 0 || !frame_is_native_method(answer->frames[0]))
        return JAVA_LATER;
    if (is_asleep(question->tid))
        return question->is_about_cpu_time ? JAVA_AFTER_WORK : JAVA_LATER;
    return caller_history_note(&history, question->tid, stack, question->wants_lines)
               ? JAVA_UNSTEADY
               : JAVA_LATER;
}

static bool carries_virtual_thread(const struct answer *answer) {
    const struct frame *leaf = answer->depth > 0 ? answer->frames[0] : NULL;
    return leaf && strcmp(leaf->method->class_name, "jdk/internal/vm/Continuation") == 0;
}

/* JVMTI shows a carrier's own frames, and none of those that it is running. */
static struct answer *answer_for_carrier(struct answerer *answerer, JNIEnv *jni,
                                         const struct question *question, jthread carrier,
                                         struct raw_stack *stack, size_t *size) {
    struct inspector *inspector = answerer_inspector(answerer);
    jthread mounted = inspector_mounted_thread(inspector, carrier);
    *stack = mounted ? inspector_take(inspector, mounted, question->depth)
                     : (struct raw_stack){.end = WALK_NO_JAVA_FRAMES};
    jvmtiThreadInfo info = {0};
    if (mounted && question->wants_thread_name)
        (*jvm_jvmti())->GetThreadInfo(jvm_jvmti(), mounted, &info);
    const char *name = info.name ? info.name : "";
    struct answer *answer =
        answerer_make(answerer, jni, *stack, question->wants_lines, mounted ? name : NULL, size);
    jvmti_free(jvm_jvmti(), info.name);
    (*jni)->DeleteLocalRef(jni, info.thread_group);
    (*jni)->DeleteLocalRef(jni, info.context_class_loader);
    (*jni)->DeleteLocalRef(jni, mounted);
    return answer;
}

struct answer *judge_later_stack(struct answerer *answerer, JNIEnv *jni,
                                 const struct question *question, jthread thread,
                                 struct raw_stack stack, size_t *size) {
    roots_learn(&roots, stack);
    struct answer *answer = answerer_make(answerer, jni, stack, question->wants_lines, NULL, size);
    if (answer && carries_virtual_thread(answer))
        answer = answer_for_carrier(answerer, jni, question, thread, &stack, size);
    if (answer)
        answer->timing = timing_of(question, stack, answer);
    return answer;
}

struct answer *judge_brought_stack(struct answerer *answerer, JNIEnv *jni,
                                   const struct question *question, jthread thread, size_t *size) {
    struct raw_stack stack = {question->frames, question->depth, question->end};
    struct answer *answer = answerer_make(answerer, jni, stack, question->wants_lines, NULL, size);
    if (!answer)
        return NULL;
    const struct frame *root = answer->frames[answer->depth - 1];
    if (thread && !roots_allow(&roots, stack, root))
        roots_learn(&roots, inspector_take(answerer_inspector(answerer), thread, JAVA_DEPTH_LIMIT));
    if (!roots_allow(&roots, stack, root))
        answer->end = WALK_UNKNOWN_FRAME;
    answer->timing = JAVA_WITH_NATIVE;
    return answer;
}
