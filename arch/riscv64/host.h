/* 64-bit RISC-V, as support/tier.h asks for it. Signal-safe. */
#pragma once

#include "arch/registers.h"
#include "support/peek.h"

#include <ucontext.h>

#define HOST_CPU .name = "riscv64", .sp = 2, .fp = 8, .lr = 1
#define HOST_SYSCALL_SIZE 4

/* It has the place of x0, which is always 0. */
static inline uintptr_t host_pc(const mcontext_t *saved) {
    return saved->__gregs[0];
}

static inline unsigned host_read_registers(const mcontext_t *saved, uintptr_t *value) {
    memcpy(value, saved->__gregs, sizeof saved->__gregs);
    value[0] = 0;
    return COUNT_OF(saved->__gregs);
}

static inline bool host_is_syscall(uintptr_t pc) {
    return peek16(pc) == 0x0073 && peek16(pc + 2) == 0; /* ecall, which need not be aligned */
}

static inline long host_syscall_number(const mcontext_t *saved) {
    return (long)saved->__gregs[17];
}

static inline long host_syscall_result(const mcontext_t *saved) {
    return (long)saved->__gregs[10];
}
