/* How to get from a native frame to its caller, as plain data. Signal-safe. */
#pragma once

#include "arch/cpu.h"

/* How to find a frame's base: the caller's stack pointer, which DWARF calls the CFA. */
enum rule_kind {
    RULE_NONE,
    RULE_OFFSET,    /* base_register + base_offset */
    RULE_LOADED,    /* memory[base_register + load_offset] + load_addend: a realigned stack */
    RULE_PLT,       /* sp + plt_offset, and a word more from byte plt_push of each entry on */
    RULE_SIGNAL,    /* a signal trampoline: the kernel saved every register */
    RULE_OUTERMOST, /* a thread's first frame */
};

/* Where the return address or the caller's frame pointer is, given its offset in the rule. */
enum saved_kind {
    SAVED_UNCHANGED,
    SAVED_AT_BASE,     /* memory[base + offset] */
    SAVED_AT_REGISTER, /* memory[base_register + offset]: the bottom of a very large frame */
    SAVED_AT_FP,       /* memory[fp + offset]: a realigned stack */
    SAVED_IN_REGISTER, /* the offset is the register's number */
    SAVED_LOST,
};

enum {
    PLT_ENTRY_SIZE = 16
};

/* At most 12 bytes, so that a cached site fits in half a cache line. */
struct unwind_rule {
    uint8_t kind;
    uint8_t base_register;
    uint8_t return_kind;
    uint8_t fp_kind;
    union {
        int32_t base_offset;
        struct {
            int16_t load_offset;
            int16_t load_addend;
        };
        struct {
            int16_t plt_offset;
            int16_t plt_push;
        };
    };
    int16_t return_offset;
    int16_t fp_offset;
};

static inline bool same_rule(struct unwind_rule a, struct unwind_rule b) {
    return a.kind == b.kind && a.base_register == b.base_register &&
           a.base_offset == b.base_offset && a.return_kind == b.return_kind &&
           a.return_offset == b.return_offset && a.fp_kind == b.fp_kind &&
           a.fp_offset == b.fp_offset;
}
