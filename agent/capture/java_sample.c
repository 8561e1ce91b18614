#include "agent/capture/java_sample.h"

#include "agent/base/own_thread.h"
#include "agent/capture/capture.h"
#include "agent/threads/threads.h"
#include "support/clock.h"
#include "support/hash.h"
#include "support/thread_id.h"

#include <errno.h>

bool java_sample_take(jvmtiEnv *jvmti, JNIEnv *jni, struct sample sample, jclass class) {
    int saved_errno = errno;
    struct thread unlisted = {0};
    struct capture capture = {.thread = threads_current(), .sample = sample, .jni = jni};
    if (!capture.thread) {
        unlisted.tid = current_thread_id();
        if (own_thread_is(unlisted.tid))
            return false;
        capture.thread = &unlisted;
    }
    char *signature = NULL;
    if ((*jvmti)->GetClassSignature(jvmti, class, &signature, NULL) != JVMTI_ERROR_NONE)
        signature = NULL;
    capture.class_signature = signature ? signature : "unknown";
    bool is_taken = capture_sample(&capture);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
    errno = saved_errno;
    return is_taken;
}

/* The clock and the stack differ enough between calls, and threads then share nothing. */
double java_sample_chance(void) {
    uint64_t seed = hash_word(clock_now(CLOCK_MONOTONIC)) ^ (uintptr_t)__builtin_frame_address(0);
    return (double)(hash_word(seed) >> 11) * 0x1p-53;
}

struct observation java_sample_without_stubs(const struct observation *observation) {
    struct observation trimmed = *observation;
    struct stack *stack = &trimmed.stack;
    while (stack->depth > stack->plumbing && stack->frames[0] &&
           stack->frames[0]->kind == FRAME_STUB) {
        stack->frames++;
        stack->depth--;
    }
    return trimmed;
}
