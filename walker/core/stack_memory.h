/* A thread's stack, or a copy of part of it. Signal-safe. */
#pragma once

#include "support/peek.h"

struct stack_memory {
    uintptr_t low; /* [low, high) are the addresses that may be read */
    uintptr_t high;
    uintptr_t bias; /* added to an address to find its word; 0 unless this is a copy */
    bool is_mapped; /* all of the range is known to be readable */
};

static inline bool stack_holds(const struct stack_memory *stack, uintptr_t address) {
    return address >= stack->low && address < stack->high &&
           stack->high - address >= sizeof(uintptr_t) && address % sizeof(uintptr_t) == 0;
}

/* Frames hold the sanitizer's red zones, which a walker has every right to cross. */
__attribute__((no_sanitize("address"))) static inline bool
stack_read(const struct stack_memory *stack, uintptr_t address, uintptr_t *word) {
    if (UNLIKELY(!stack_holds(stack, address)))
        return false;
    address += stack->bias;
    *word = LIKELY(stack->is_mapped) ? *(const uintptr_t *)address : peek_word(address);
    return true;
}
