/* Applies an unwind rule to a stack, be it a live one or a copy. Signal-safe. */
#pragma once

#include "walker/core/stack_memory.h"
#include "walker/core/walk_end.h"
#include "walker/dwarf/rule.h"

/* Moves `at` to the caller and returns WALK_CONTINUES, or says why not (WALK_ROOT at a thread's
 * first frame). `leaf` has the other registers of an interrupted frame, and is NULL for a frame
 * that waits in a call. An fp that cannot be recovered becomes 0. `at` is unchanged unless
 * the walk continues, which it never does from a signal trampoline. */
enum walk_end unwind_step(const struct cpu *cpu, const struct unwind_rule *rule,
                          const struct stack_memory *stack, const struct registers *leaf,
                          struct position *at);

/* If `rule` is that of a signal trampoline, gives the registers of the frame that the signal
 * interrupted, which is to be walked as a leaf. */
bool unwind_signal_frame(const struct cpu *cpu, const struct unwind_rule *rule,
                         const struct stack_memory *stack, const struct position *at,
                         struct registers *interrupted);

/* For a frame without a rule, which is what glibc gives a thread's first one on POWER. */
static inline bool ends_back_chain(const struct cpu *cpu, const struct stack_memory *stack,
                                   uintptr_t sp) {
    uintptr_t link;
    return cpu->has_back_chain && stack_read(stack, sp, &link) && link == 0;
}
