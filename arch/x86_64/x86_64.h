/* x86-64's registers and its decoder. Signal-safe. */
#pragma once

#include "arch/instruction.h"

/* DWARF numbers. The sixteen registers that APX adds follow under their own numbers. */
enum {
    X86_RAX,
    X86_RDX,
    X86_RCX,
    X86_RBX,
    X86_RSI,
    X86_RDI,
    X86_RBP,
    X86_RSP,
    X86_R8,
    X86_R9,
    X86_R10,
    X86_R11,
    X86_R12,
    X86_R13,
    X86_R14,
    X86_R15,
    /* Carries a value from one effect to the next, as in a push from memory; then clobbered. */
    X86_SCRATCH = REGISTER_COUNT - 1
};

bool x86_64_decode(const uint8_t *bytes, uintptr_t pc, struct instruction *instruction);
bool x86_64_ends_in_call(const uint8_t *end);
