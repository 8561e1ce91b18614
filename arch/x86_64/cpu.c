#include "arch/cpu.h"

#include "arch/x86_64/x86_64.h"

const struct cpu cpu_x86_64 = {
    .name = "x86-64",
    .sp = X86_RSP,
    .fp = X86_RBP,
    .lr = NO_REGISTER,
    .kept_across_calls = 1u << X86_RBX | 1u << X86_RBP | 1u << X86_RSP | 0xfu << X86_R12,
    .code_address_mask = UINTPTR_MAX,
    .hotspot =
        {
            .thread_register = X86_R15,
            .method_register = X86_RBX,
            .bytecode_register = X86_R13,
            .sender_sp_register = X86_R13,
            .sender_sp_register_loom = X86_R13,
            .exception_pc_register = X86_RDX,
            .call_wrapper_slot = -6,
            .bytecode_slot = -8,
            .bytecode_slot_without_mirror = -7,
            .filled_frame_margin = 1, /* the last word pushed */
        },
    .decode = x86_64_decode,
    .ends_in_call = x86_64_ends_in_call,
};
