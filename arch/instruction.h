/* What one machine instruction does to the general registers, the stack and the flow of control,
 * in terms common to all CPUs. */
#pragma once

#include "arch/registers.h"

enum {
    LONGEST_INSTRUCTION = 16,
    MOST_EFFECTS = 4
};

enum flow {
    FLOW_NEXT,
    FLOW_BRANCH,        /* to `target`, or on to the next instruction */
    FLOW_JUMP,          /* to `target` */
    FLOW_JUMP_INDIRECT, /* through `target_register`, or through memory if that is NO_REGISTER */
    FLOW_CALL,          /* `target` is 0 if indirect. No effects: it stands for call and return */
    FLOW_RETURN,        /* no effects: the return address is still on the stack or in `lr` */
    FLOW_TRAP,          /* execution does not go on */
};

/* All on 64 bits. `address` is base + (index << shift) + offset; NO_REGISTER counts as 0. */
enum operation {
    OPERATION_SET,      /* data = address */
    OPERATION_SUBTRACT, /* data = base - (index << shift) */
    OPERATION_AND,      /* data = base & offset */
    OPERATION_LOAD,     /* data = memory[address] */
    OPERATION_STORE,    /* memory[address] = data; something unknown if data is NO_REGISTER */
};

struct effect {
    uint8_t operation;
    uint8_t data;
    uint8_t base;
    uint8_t index;
    uint8_t shift;
    int64_t offset;
};

struct instruction {
    uint8_t length;
    uint8_t flow;
    uint8_t target_register;
    uint8_t effect_count;
    /* Registers that end up holding something that the effects do not describe. It may name too
     * many, but never too few; the stack and frame pointers are named only if really written. */
    uint32_t clobbered;
    uintptr_t target;
    struct effect effects[MOST_EFFECTS]; /* applied in order, before `clobbered` */
};
