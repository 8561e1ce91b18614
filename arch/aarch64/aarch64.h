/* AArch64's registers and its decoder. Signal-safe. */
#pragma once

#include "arch/instruction.h"

/* DWARF numbers: x0 to x30 have their own. */
enum {
    AARCH64_FP = 29,
    AARCH64_LR = 30,
    AARCH64_SP = 31
};

bool aarch64_decode(const uint8_t *bytes, uintptr_t pc, struct instruction *instruction);
bool aarch64_ends_in_call(const uint8_t *end);
