/* What a signal has done to the system call that it interrupted. Signal-safe. */
#pragma once

#include "arch/host_context.h"
#include "support/peek.h"

#include <errno.h>
#include <sys/syscall.h>

struct host_syscall {
    bool is_next;     /* the thread resumes at a system call, as when the kernel restarts one */
    bool is_previous; /* it resumes just after one */
    long result;      /* of the previous */
};

static inline struct host_syscall host_syscall_at(const ucontext_t *context) {
#if defined(__x86_64__)
    const uint16_t instruction = 0x050f;
    uintptr_t pc = context->uc_mcontext.gregs[REG_RIP];
    long rax = context->uc_mcontext.gregs[REG_RAX];
    return (struct host_syscall){peek16(pc) == instruction,
                                 peek16(pc - sizeof instruction) == instruction, rax};
#elif IN_GENERAL_TIER
    uintptr_t pc = host_pc(&host_context(context)->uc_mcontext);
    return (struct host_syscall){host_is_syscall(pc), host_is_syscall(pc - HOST_SYSCALL_SIZE),
                                 host_syscall_result(&host_context(context)->uc_mcontext)};
#else
    const uint32_t instruction = 0xd4000001;
    uintptr_t pc = context->uc_mcontext.pc;
    return (struct host_syscall){peek32(pc) == instruction,
                                 peek32(pc - sizeof instruction) == instruction,
                                 (long)context->uc_mcontext.regs[0]};
#endif
}

static inline bool host_was_waiting(const ucontext_t *context) {
    struct host_syscall call = host_syscall_at(context);
    return call.is_next || (call.is_previous && call.result == -EINTR);
}

/* This runs for every sample, so it looks at the code only if the number fits. */
static inline bool host_is_about_to_fork(const ucontext_t *context) {
#if defined(__x86_64__)
    long number = context->uc_mcontext.gregs[REG_RAX];
    bool may_fork = number == SYS_clone || number == SYS_fork;
#elif IN_GENERAL_TIER
    bool may_fork = host_syscall_number(&host_context(context)->uc_mcontext) == SYS_clone;
#else
    bool may_fork = context->uc_mcontext.regs[8] == SYS_clone;
#endif
    return may_fork && host_syscall_at(context).is_next;
}
