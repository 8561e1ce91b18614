/* 64-bit IBM Z, as support/tier.h asks for it. Signal-safe. */
#pragma once

#include "arch/registers.h"
#include "support/peek.h"

#include <ucontext.h>

#define HOST_CPU .name = "s390x", .sp = 15, .fp = 11, .lr = 14, .frame_base_bias = 160
#define HOST_SYSCALL_SIZE 2

static inline uintptr_t host_pc(const mcontext_t *saved) {
    return saved->psw.addr;
}

/* A leaf function saves general registers in floating-point ones. */
static inline unsigned host_read_registers(const mcontext_t *saved, uintptr_t *value) {
    static const uint8_t floating[] = {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15};
    memcpy(value, saved->gregs, sizeof saved->gregs);
    for (size_t i = 0; i < COUNT_OF(floating); i++)
        memcpy(&value[COUNT_OF(saved->gregs) + i], &saved->fpregs.fprs[floating[i]], sizeof *value);
    return REGISTER_COUNT;
}

static inline bool host_is_syscall(uintptr_t pc) {
    return peek8(pc) == 0x0a; /* svc */
}

static inline long host_syscall_number(const mcontext_t *saved) {
    uint8_t in_instruction = peek8(host_pc(saved) + 1);
    return in_instruction ? in_instruction : (long)saved->gregs[1];
}

static inline long host_syscall_result(const mcontext_t *saved) {
    return (long)saved->gregs[2];
}
