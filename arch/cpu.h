/* What differs between CPUs, as data. Every CPU's description is built on every host. */
#pragma once

#include "arch/instruction.h"

/* Where HotSpot keeps things: registers by DWARF number, slots in words from the frame pointer. */
struct hotspot_conventions {
    uint8_t thread_register;
    uint8_t method_register;         /* the callee's Method, on entry to the interpreter */
    uint8_t bytecode_register;       /* the interpreter's bytecode pointer */
    uint8_t sender_sp_register;      /* the caller's sp, on entry to the interpreter */
    uint8_t sender_sp_register_loom; /* the same, in a VM that has continuations */
    uint8_t exception_pc_register;   /* where an exception was thrown, on the way to its handler */
    int16_t call_wrapper_slot;
    int16_t bytecode_slot;
    int16_t bytecode_slot_without_mirror; /* JDK 8 keeps no mirror in interpreted frames */
    /* An interpreted frame is filled in once the sp is this many words below its bytecode slot. */
    uint8_t filled_frame_margin;
};

/* With register windows, a frame starts with its own window, which a signal has written there. */
enum {
    WINDOW_STACK_BIAS = 2047, /* a saved sp lies this far below its frame */
    WINDOW_CALLER_SP = 14 * 8,
    WINDOW_CALL_ADDRESS = 15 * 8,
    WINDOW_CALL_SIZE = 8, /* with its delay slot */
};

struct cpu {
    const char *name;
    uint8_t sp;
    uint8_t fp;
    uint8_t lr;                 /* NO_REGISTER where a call pushes its return address */
    uint32_t kept_across_calls; /* registers that a C function preserves */
    uint16_t frame_base_bias;   /* how far DWARF's frame base lies above the caller's sp */
    bool has_back_chain;        /* a frame starts with its caller's sp, and the first with 0 */
    bool has_register_windows;
    bool binds_calls_in_code;    /* the loader rewrites PLT entries, which have no pointers */
    uintptr_t code_address_mask; /* clears what pointer authentication adds to a return address */
    struct hotspot_conventions hotspot;
    /* Decodes the LONGEST_INSTRUCTION bytes found at `pc`. False if they are no instruction.
     * Signal-safe. */
    bool (*decode)(const uint8_t *bytes, uintptr_t pc, struct instruction *instruction);
    /* Whether a call ends at `end`, going by the LONGEST_INSTRUCTION bytes before it. Signal-safe.
     */
    bool (*ends_in_call)(const uint8_t *end);
};

extern const struct cpu cpu_x86_64;
extern const struct cpu cpu_aarch64;
