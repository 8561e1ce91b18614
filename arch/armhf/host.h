/* 32-bit Arm, as support/tier.h asks for it. Signal-safe. */
#pragma once

#include "arch/registers.h"
#include "support/peek.h"

#include <ucontext.h>

/* The frame pointer and the system call are those of Thumb code, which distributions build. */
#define HOST_CPU .name = "armhf", .sp = 13, .fp = 7, .lr = 14
#define HOST_SYSCALL_SIZE 2

static inline uintptr_t host_pc(const mcontext_t *saved) {
    return saved->arm_pc;
}

static inline unsigned host_read_registers(const mcontext_t *saved, uintptr_t *value) {
    enum {
        COUNT = 15
    };
    memcpy(value, (const char *)saved + offsetof(mcontext_t, arm_r0), COUNT * sizeof *value);
    return COUNT;
}

static inline bool host_is_syscall(uintptr_t pc) {
    return peek16(pc) == 0xdf00; /* svc 0 */
}

static inline long host_syscall_number(const mcontext_t *saved) {
    return (long)saved->arm_r7;
}

static inline long host_syscall_result(const mcontext_t *saved) {
    return (long)saved->arm_r0;
}
