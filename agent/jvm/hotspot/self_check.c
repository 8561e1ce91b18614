/* A layout can be complete and still be misunderstood, so one real stack is compared with JVMTI's.
 */
#include "agent/jvm/hotspot/hotspot.h"

#include "arch/host.h"
#include "walker/hotspot/layout.h"
#include "walker/walker.h"

#include <stdlib.h>

enum {
    SHALLOWEST = 3,
    DEEPEST = 8
};

static bool names_match(jvmtiEnv *jvmti, jmethodID method, const struct frame *frame) {
    char *name = NULL;
    char *signature = NULL;
    bool matches =
        (*jvmti)->GetMethodName(jvmti, method, &name, &signature, NULL) == JVMTI_ERROR_NONE &&
        strcmp(name, frame->method->name) == 0 && strcmp(signature, frame->method->signature) == 0;
    (*jvmti)->Deallocate(jvmti, (unsigned char *)name);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
    return matches;
}

/* JVMTI passes over some of the frames that Java hides. */
static bool stacks_match(jvmtiEnv *jvmti, const jvmtiFrameInfo *expected, jint count,
                         const struct stack *stack) {
    jint matched = 0;
    for (uint32_t i = 0; i < stack->depth && matched < count; i++) {
        const struct frame *frame = stack->frames[i];
        if (!frame || !frame_is_java(frame))
            continue;
        if (names_match(jvmti, expected[matched].method, frame))
            matched++;
        else if (!frame->method->is_hidden)
            return false;
    }
    return matched == count;
}

static void *join(const struct trace *trace) {
    char *bytes = malloc(trace->size);
    for (size_t i = 0, at = 0; bytes && i < COUNT_OF(trace->pieces); at += trace->pieces[i++].size)
        memcpy(bytes + at, trace->pieces[i].bytes, trace->pieces[i].size);
    return bytes;
}

enum hotspot_check hotspot_check(const struct hotspot *vm, jvmtiEnv *jvmti, JNIEnv *jni,
                                 struct error *error) {
    jvmtiFrameInfo expected[DEEPEST];
    jint count = 0;
    if ((*jvmti)->GetStackTrace(jvmti, NULL, 0, DEEPEST, expected, &count) != JVMTI_ERROR_NONE ||
        count < SHALLOWEST)
        return HOTSPOT_CHECK_TOO_SHALLOW;
    struct registers registers;
    host_registers_here(&registers);
    uintptr_t thread = hotspot_thread_of_env(vm, jni);
    struct walk_request request = {
        .registers = &registers,
        .stack = {.low = registers.value[vm->cpu->sp],
                  .high = peek64(thread + vm->thread.stack_base)},
        .vm_thread = thread,
        .max_depth = 4 * DEEPEST,
        .java_only = true,
    };
    enum hotspot_check result = HOTSPOT_CHECK_TOO_SHALLOW;
    struct walker *walker = walker_new(vm->cpu, NULL, vm);
    struct trace_reader *reader = trace_reader_new(vm->cpu, NULL);
    void *bytes = NULL;
    struct trace trace;
    if (!walker || !reader)
        goto done;
    walker_walk(walker, &request, &trace);
    if (!(bytes = join(&trace)))
        goto done;
    struct stack stack;
    trace_reader_read(reader, bytes, trace.size, &stack);
    if (stacks_match(jvmti, expected, count, &stack))
        result = HOTSPOT_CHECK_PASSED;
    else if (stack.end != WALK_OVERLOADED && stack.end != WALK_FROZEN_FRAMES)
        result = HOTSPOT_CHECK_FAILED;
    if (result == HOTSPOT_CHECK_FAILED)
        fail(error, "a stack walked by this JVM's layout differs from JVMTI's (%u frames, %s)",
             stack.depth, walk_end_name(stack.end));
done:
    free(bytes);
    trace_reader_free(reader);
    walker_free(walker);
    return result;
}
