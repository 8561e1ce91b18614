/* The states in which OpenJ9's asynchronous walker must not be called.
 *
 * It takes a monitor of the compiler's, and waits for ever if the interrupted thread is taking,
 * holding or leaving one. A thread then runs the JVM's own libraries or what they call: the
 * system's, and the allocator. The interpreter is among them, and keeps its place in registers, so
 * the walker would start from an old one there anyway.
 *
 * It also changes its thread's record for a while, and tags a pointer there. A thread in native
 * code is not stopped for a collection, which then follows that pointer as it unloads code. */
#pragma once

#include "agent/threads/thread_table.h"

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

extern struct off_limits {
    struct {
        uintptr_t low;
        size_t size;
    } ranges[128];
    size_t count;
} off_limits;

/* Once the JVM has loaded its compiler, and before any handler asks. False if the list is not
 * whole. */
bool off_limits_find(void);

/* Signal-safe. */
static inline bool is_off_limits(uintptr_t pc) {
    for (size_t i = 0; i < off_limits.count; i++)
        if (pc - off_limits.ranges[i].low < off_limits.ranges[i].size)
            return true;
    return false;
}

/* Elsewhere compiled code stays on the native stack, so nothing tells that a walk is safe. */
#ifdef __x86_64__
#define CAN_TELL_COMPILED_JAVA true
#else
#define CAN_TELL_COMPILED_JAVA false
#endif

/* Whether the calling thread was interrupted in generated code that holds off collections. `env`
 * and `sp` are its rbp and rsp. Signal-safe. */
bool was_in_compiled_java(const struct thread *thread, uintptr_t env, uintptr_t sp,
                          const stack_t *alternate);
