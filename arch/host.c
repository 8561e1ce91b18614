#include "arch/host.h"

#include "arch/host_context.h"

#if defined(__x86_64__)

HOT_CODE const struct cpu *host_cpu(void) {
    return &cpu_x86_64;
}

HOT_CODE void host_registers_from_context(const void *ucontext, struct registers *registers) {
    static const uint8_t slots[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                    REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                    REG_R12, REG_R13, REG_R14, REG_R15};
    const greg_t *saved = ((const ucontext_t *)ucontext)->uc_mcontext.gregs;
    registers->pc = saved[REG_RIP];
    for (size_t i = 0; i < COUNT_OF(slots); i++)
        registers->value[i] = saved[slots[i]];
    registers->known = (1u << COUNT_OF(slots)) - 1;
}

#elif defined(__aarch64__)

static const struct cpu *host = &cpu_aarch64;

HOT_CODE const struct cpu *host_cpu(void) {
    return host;
}

/* A signature fills the bits above the address, so it reaches lower on a kernel that has fewer
 * than 48 address bits. `xpaclri` shows which; without pointer authentication it does nothing. */
__attribute__((constructor)) static void measure_code_addresses(void) {
    static struct cpu narrower;
    register uintptr_t mask __asm__("x30") = cpu_aarch64.code_address_mask;
    __asm__("hint #7" : "+r"(mask));
    uintptr_t measured = mask;
    if (measured == cpu_aarch64.code_address_mask)
        return;
    narrower = cpu_aarch64;
    narrower.code_address_mask = measured;
    host = &narrower;
}

HOT_CODE void host_registers_from_context(const void *ucontext, struct registers *registers) {
    const mcontext_t *saved = &((const ucontext_t *)ucontext)->uc_mcontext;
    registers->pc = saved->pc;
    for (size_t i = 0; i < COUNT_OF(saved->regs); i++)
        registers->value[i] = saved->regs[i];
    registers->value[cpu_aarch64.sp] = saved->sp;
    registers->known = UINT32_MAX;
}

#else

static bool decode_nothing(const uint8_t *bytes, uintptr_t pc, struct instruction *instruction) {
    (void)bytes, (void)pc, (void)instruction;
    return false;
}

static bool ends_in_no_known_call(const uint8_t *end) {
    (void)end;
    return false;
}

const struct cpu *host_cpu(void) {
    static const struct cpu cpu = {HOST_CPU, .code_address_mask = UINTPTR_MAX,
                                   .decode = decode_nothing, .ends_in_call = ends_in_no_known_call};
    return &cpu;
}

void host_registers_from_context(const void *ucontext, struct registers *registers) {
    __auto_type saved = &host_context(ucontext)->uc_mcontext;
    registers->pc = host_pc(saved);
    registers->known =
        UINT32_MAX >> (REGISTER_COUNT - host_read_registers(saved, registers->value));
}

#endif

__attribute__((noinline)) void host_registers_here(struct registers *registers) {
    const struct cpu *cpu = host_cpu();
    const uintptr_t *frame_record = __builtin_frame_address(0);
    registers->pc = (uintptr_t)__builtin_return_address(0) & cpu->code_address_mask;
    registers->value[cpu->sp] = (uintptr_t)__builtin_dwarf_cfa() - cpu->frame_base_bias;
    registers->value[cpu->fp] = IN_GENERAL_TIER ? 0 : frame_record[0];
    registers->known = 1u << cpu->sp | 1u << cpu->fp;
}
