/* Cuts a function's frame description down to what a walk needs: the frame's base, the return
 * address and the frame pointer. libunwind 1.6 gives up on a whole function at a pointer
 * authentication mark or a vector register, and trusts register numbers as array indexes; it sees
 * none of them this way. Not for signal handlers. */
#pragma once

#include "arch/cpu.h"
#include "walker/dwarf/eh_frame.h"

struct filtered_frame {
    struct buffer bytes; /* a CIE and an FDE, as in .eh_frame */
    size_t description;  /* where the FDE starts */
    bool has_expressions;
};

/* Replaces the contents of `filtered`, and moves the function to `start`. False if the description
 * is malformed or switches stacks, or if `bytes` has failed. */
bool cfi_filter(const struct cpu *cpu, const struct frame_description *description, uint64_t start,
                struct filtered_frame *filtered);
