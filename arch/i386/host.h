/* 32-bit x86, as support/tier.h asks for it. Signal-safe. */
#pragma once

#include "arch/registers.h"
#include "support/peek.h"

#include <ucontext.h>

#define HOST_CPU .name = "i386", .sp = 4, .fp = 5, .lr = NO_REGISTER
#define HOST_SYSCALL_SIZE 2

static inline uintptr_t host_pc(const mcontext_t *saved) {
    return saved->gregs[REG_EIP];
}

static inline unsigned host_read_registers(const mcontext_t *saved, uintptr_t *value) {
    static const uint8_t slots[] = {REG_EAX, REG_ECX, REG_EDX, REG_EBX,
                                    REG_ESP, REG_EBP, REG_ESI, REG_EDI};
    for (size_t i = 0; i < COUNT_OF(slots); i++)
        value[i] = saved->gregs[slots[i]];
    return COUNT_OF(slots);
}

static inline bool host_is_syscall(uintptr_t pc) {
    return peek16(pc) == 0x80cd; /* int $0x80, behind which the faster calls resume too */
}

static inline long host_syscall_number(const mcontext_t *saved) {
    return saved->gregs[REG_EAX];
}

static inline long host_syscall_result(const mcontext_t *saved) {
    return saved->gregs[REG_EAX];
}
