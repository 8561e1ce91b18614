/* Signal-safe. */
#pragma once

#include "support/peek.h"

#include <sys/syscall.h>
#include <ucontext.h>

/* Whether the thread will enter fork or clone as soon as it resumes. That is how a signal leaves a
 * thread whose fork it has cut short. */
static inline bool host_is_about_to_fork(const ucontext_t *context) {
#if defined(__x86_64__)
    const uint16_t syscall_instruction = 0x050f;
    long number = context->uc_mcontext.gregs[REG_RAX];
    return (number == SYS_clone || number == SYS_fork) &&
           peek16(context->uc_mcontext.gregs[REG_RIP]) == syscall_instruction;
#else
    const uint32_t svc_instruction = 0xd4000001;
    return context->uc_mcontext.regs[8] == SYS_clone &&
           peek32(context->uc_mcontext.pc) == svc_instruction;
#endif
}
