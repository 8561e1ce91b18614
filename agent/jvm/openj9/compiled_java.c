#include "agent/jvm/openj9/off_limits.h"

#include "support/thread_id.h"

#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* Twice the C library's usual size. */
    DEEPEST_UNKNOWN_STACK = 16 << 20
};

/* The C library keeps a thread's own variables just above its stack, but far below the first's. */
static bool may_be_on_native_stack(const struct thread *thread, uintptr_t sp) {
    if (thread->stack_high)
        return sp >= thread->stack_low && sp <= thread->stack_high;
    uintptr_t top = (uintptr_t)current_thread_pointer();
    return sp <= top ? top - sp < DEEPEST_UNKNOWN_STACK : thread->tid == syscall(SYS_getpid);
}

/* The pc would not tell: a compiled method that calls native code lets collections run from just
 * after it leaves the Java stack until just before it is back. */
bool was_in_compiled_java(const struct thread *thread, uintptr_t env, uintptr_t sp,
                          const stack_t *alternate) {
    return env && env == thread->vm_thread &&
           sp - (uintptr_t)alternate->ss_sp >= alternate->ss_size &&
           !may_be_on_native_stack(thread, sp);
}
