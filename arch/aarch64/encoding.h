/* The fields of an AArch64 instruction word. Signal-safe. */
#pragma once

#include "arch/aarch64/aarch64.h"
#include "arch/describe.h"

/* Where the register fields start. */
enum {
    FIELD_D = 0, /* the result, or what is loaded or stored */
    FIELD_N = 5, /* the first operand, or the base address */
    FIELD_T2 = 10,
    FIELD_M = 16
};

/* Bits `high` down to `low`, as Arm's manual gives them. */
static inline uint32_t field(uint32_t word, unsigned high, unsigned low) {
    return word << (31 - high) >> (31 - high + low);
}

static inline int64_t signed_field(uint32_t word, unsigned high, unsigned low) {
    return (int32_t)(word << (31 - high)) >> (31 - high + low);
}

static inline bool flag(uint32_t word, unsigned position) {
    return word >> position & 1;
}

static inline unsigned register_or_sp(uint32_t word, unsigned position) {
    return word >> position & 31;
}

/* The zero register becomes NO_REGISTER. */
static inline unsigned register_or_zero(uint32_t word, unsigned position) {
    unsigned number = register_or_sp(word, position);
    return number == AARCH64_SP ? NO_REGISTER : number;
}

void aarch64_describe_memory(uint32_t word, uintptr_t pc, struct instruction *instruction);
