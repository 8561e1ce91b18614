/* Code that linkers and the kernel write, often without unwind information or a symbol. */
#pragma once

#include "walker/dwarf/rule.h"
#include "walker/elf/layout.h"

enum {
    LONGEST_STUB = 24
};

struct stub {
    struct extent code;
    struct unwind_rule rule;
    uint64_t slot; /* what a PLT entry jumps through; 0 for other stubs */
};

/* Whether a stub starts at `address`, which holds the `size` bytes given. */
bool stub_recognize(const struct cpu *cpu, const uint8_t *bytes, size_t size, uint64_t address,
                    struct stub *stub);
