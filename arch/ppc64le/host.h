/* 64-bit little-endian POWER, as support/tier.h asks for it. Signal-safe. */
#pragma once

#include "arch/registers.h"
#include "support/peek.h"

#include <ucontext.h>

/* The link register takes the place of r13, the thread pointer, which no unwind rule names. */
enum {
    PPC64_LR = 13,
    PPC64_SAVED_PC = 32,
    PPC64_SAVED_LR = 36,
    PPC64_SAVED_CONDITIONS = 38,
    PPC64_CALL_FAILED = 1 << 28,
};

#define HOST_CPU .name = "ppc64le", .sp = 1, .fp = 31, .lr = PPC64_LR, .has_back_chain = true
#define HOST_SYSCALL_SIZE 4

static inline uintptr_t host_pc(const mcontext_t *saved) {
    return saved->gp_regs[PPC64_SAVED_PC];
}

static inline unsigned host_read_registers(const mcontext_t *saved, uintptr_t *value) {
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        value[i] = saved->gp_regs[i == PPC64_LR ? PPC64_SAVED_LR : i];
    return REGISTER_COUNT;
}

static inline bool host_is_syscall(uintptr_t pc) {
    uint32_t instruction = peek32(pc);
    return instruction == 0x44000002 || instruction == 0x44000001; /* sc, scv 0 */
}

static inline long host_syscall_number(const mcontext_t *saved) {
    return (long)saved->gp_regs[0];
}

static inline long host_syscall_result(const mcontext_t *saved) {
    /* sc gives an error as a positive number and a flag, and scv as a negative one. */
    long result = (long)saved->gp_regs[3];
    return result > 0 && (saved->gp_regs[PPC64_SAVED_CONDITIONS] & PPC64_CALL_FAILED) ? -result
                                                                                      : result;
}
