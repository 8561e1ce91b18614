/* How to get from a native frame to its caller, as plain data. Signal-safe. */
#pragma once

#include "arch/cpu.h"
#include "walker/stack_memory.h"
#include "walker/walk_end.h"

/* At most 12 bytes, so that a cached site fits in half a cache line. */
struct unwind_rule {
    uint8_t kind;
    uint8_t base_register;
    uint8_t return_kind;
    uint8_t fp_kind;
    int32_t base_offset;
    int16_t return_offset;
    int16_t fp_offset;
};

/* Moves `at` to the caller and returns WALK_CONTINUES, or says why not (WALK_ROOT at a thread's
 * first frame). `leaf` has the other registers of an interrupted frame, and is NULL for a frame
 * that waits in a call. An fp that cannot be recovered becomes 0. */
enum walk_end unwind_step(const struct cpu *cpu, const struct unwind_rule *rule,
                          const struct stack_memory *stack, const struct registers *leaf,
                          struct position *at);

/* If `rule` is that of a signal trampoline, gives the registers of the frame that the signal
 * interrupted, which is to be walked as a leaf. */
bool unwind_signal_frame(const struct cpu *cpu, const struct unwind_rule *rule,
                         const struct stack_memory *stack, const struct position *at,
                         struct registers *interrupted);
