/* 64-bit SPARC, as support/tier.h asks for it. Signal-safe. */
#pragma once

#include "arch/cpu.h"
#include "support/peek.h"

#include <signal.h>

#define HOST_CPU                                                                                   \
    .name = "sparc64", .sp = 14, .fp = 30, .lr = 15, .has_register_windows = true,                 \
    .binds_calls_in_code = true
#define HOST_SYSCALL_SIZE 4

struct sparc_registers {
    uint64_t value[16]; /* the global ones and the outgoing ones; the rest are on the stack */
    uint64_t state, pc, next_pc;
    uint32_t y, fprs;
};

/* Linux gives a handler this, the C library's `struct sigcontext`, in place of a ucontext_t. */
struct sparc_context {
    siginfo_t info;
    struct sparc_registers uc_mcontext;
    void *floating_point;
    stack_t uc_stack;
    uint64_t uc_sigmask;
};
#define HOST_CONTEXT struct sparc_context
_Static_assert(offsetof(HOST_CONTEXT, uc_sigmask) == offsetof(struct sigcontext, sigc_mask), "");

/* In the delay slot of `return`, the window is the caller's already. */
static inline uintptr_t host_pc(const struct sparc_registers *saved) {
    bool has_returned =
        saved->next_pc != saved->pc + 4 && (peek32(saved->pc - 4) & 0xc1f80000) == 0x81c80000;
    return has_returned ? saved->next_pc : saved->pc;
}

static inline unsigned host_read_registers(const struct sparc_registers *saved, uintptr_t *value) {
    memcpy(value, saved->value, sizeof saved->value);
    value[14] += WINDOW_STACK_BIAS;
    value[30] = 0; /* no rule needs it */
    return COUNT_OF(saved->value);
}

static inline bool host_is_syscall(uintptr_t pc) {
    return peek32(pc) == 0x91d0206d; /* ta 0x6d */
}

static inline long host_syscall_number(const struct sparc_registers *saved) {
    return (long)saved->value[1];
}

static inline long host_syscall_result(const struct sparc_registers *saved) {
    bool has_failed = saved->state >> 36 & 1; /* the carry flag */
    return has_failed ? -(long)saved->value[8] : (long)saved->value[8];
}
