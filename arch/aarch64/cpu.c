#include "arch/cpu.h"

#include "arch/aarch64/aarch64.h"

const struct cpu cpu_aarch64 = {
    .name = "AArch64",
    .sp = AARCH64_SP,
    .fp = AARCH64_FP,
    .lr = AARCH64_LR,
    .kept_across_calls = 0x3ffu << 19 | 1u << AARCH64_FP | 1u << AARCH64_SP, /* x19 to x28 */
    .code_address_mask = (uintptr_t)((UINT64_C(1) << 48) - 1),
    .hotspot =
        {
            .thread_register = 28,
            .method_register = 12,
            .bytecode_register = 22,
            .sender_sp_register = 13,
            .sender_sp_register_loom = 19,
            .exception_pc_register = 3,
            .call_wrapper_slot = -8,
            .bytecode_slot = -9,
            .bytecode_slot_without_mirror = -7,
            /* The fixed part is claimed first, and room for operands only when it is filled. */
            .filled_frame_margin = 2,
        },
    .decode = aarch64_decode,
    .ends_in_call = aarch64_ends_in_call,
};
