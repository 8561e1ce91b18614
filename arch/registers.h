#pragma once

#include "support/common.h"

enum {
    REGISTER_COUNT = 32,
    NO_REGISTER = 0xff
};

/* A thread's general registers, indexed by DWARF number. */
struct registers {
    uintptr_t pc;
    uintptr_t value[REGISTER_COUNT];
    uint32_t known; /* one bit for each value */
};

/* What is known of a frame that is waiting in a call. `pc` is the return address. */
struct position {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
};

static inline bool register_is_known(const struct registers *registers, unsigned number) {
    return number < REGISTER_COUNT && (registers->known >> number & 1);
}
