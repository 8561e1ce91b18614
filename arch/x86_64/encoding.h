/* An x86-64 instruction taken apart into its fields. Signal-safe. */
#pragma once

#include "arch/describe.h"
#include "arch/x86_64/x86_64.h"

enum opcode_map {
    MAP_PRIMARY,
    MAP_0F,
    MAP_0F38,
    MAP_0F3A,
    MAP_APX,
    MAP_HALF_FLOAT,
    MAP_HALF_FLOAT_2
};

/* The prefix that selects among instructions of one opcode, numbered as in VEX. */
enum selector {
    SELECTOR_NONE,
    SELECTOR_66,
    SELECTOR_F3,
    SELECTOR_F2
};

/* Registers have the CPU's own numbers here, except in `memory`. */
struct encoding {
    uint8_t length;
    uint8_t map;
    uint8_t opcode;
    uint8_t selector;
    uint8_t reg;   /* ModRM's reg field */
    uint8_t group; /* the same, where it extends the opcode */
    uint8_t rm;    /* ModRM's other register, or the one in the opcode's low bits */
    uint8_t vvvv;  /* the third register of VEX and EVEX */
    bool has_rex;  /* or a later prefix that replaces it */
    bool has_rex2;
    bool has_vex; /* or EVEX */
    bool is_64_bit;
    bool is_16_bit;
    bool has_new_destination; /* APX: the result goes to `vvvv` */
    bool has_memory;
    bool has_odd_address; /* of 32 bits, or in a segment: `memory` does not tell it */
    struct address memory;
    int64_t immediate;
};

bool x86_64_parse(const uint8_t *bytes, uintptr_t pc, struct encoding *encoding);

/* The general registers that the instruction writes, apart from what it does to the stack. */
uint32_t x86_64_registers_written(const struct encoding *encoding);

/* Whether it writes its ModRM operand, be that a general register or memory. */
bool x86_64_writes_rm(const struct encoding *encoding);

static inline unsigned x86_64_dwarf_number(unsigned number) {
    static const uint8_t first[] = {X86_RAX, X86_RCX, X86_RDX, X86_RBX,
                                    X86_RSP, X86_RBP, X86_RSI, X86_RDI};
    return number < COUNT_OF(first) ? first[number] : number;
}
