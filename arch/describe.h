/* How a decoder fills in a `struct instruction`. Signal-safe. */
#pragma once

#include "arch/instruction.h"

/* base + (index << shift) + offset */
struct address {
    uint8_t base;
    uint8_t index;
    uint8_t shift;
    int64_t offset;
};

static inline struct address offset_from(unsigned base, int64_t offset) {
    return (struct address){.base = base, .index = NO_REGISTER, .offset = offset};
}

static inline struct address constant(int64_t value) {
    return offset_from(NO_REGISTER, value);
}

static inline uint32_t register_bit(unsigned number) {
    return number < REGISTER_COUNT ? UINT32_C(1) << number : 0;
}

static inline void describe_start(struct instruction *instruction, unsigned length) {
    instruction->length = length;
    instruction->flow = FLOW_NEXT;
    instruction->target_register = NO_REGISTER;
    instruction->effect_count = 0;
    instruction->clobbered = 0;
    instruction->target = 0;
}

static inline void describe_flow(struct instruction *instruction, enum flow flow,
                                 uintptr_t target) {
    instruction->flow = flow;
    instruction->target = target;
}

/* A result that goes to NO_REGISTER is dropped. */
static inline void describe_effect(struct instruction *instruction, enum operation operation,
                                   unsigned data, struct address address) {
    if (data == NO_REGISTER && operation != OPERATION_STORE)
        return;
    instruction->effects[instruction->effect_count++] = (struct effect){
        operation, data, address.base, address.index, address.shift, address.offset};
}

static inline void describe_add(struct instruction *instruction, unsigned number, int64_t amount) {
    describe_effect(instruction, OPERATION_SET, number, offset_from(number, amount));
}

static inline void describe_clobber(struct instruction *instruction, unsigned number) {
    instruction->clobbered |= register_bit(number);
}
