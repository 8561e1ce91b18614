#include "walker/dwarf/stubs.h"

#include "walker/elf/cursor.h"

#include <string.h>

#define TAKE(cursor, text) take(cursor, text, sizeof(text) - 1)

static bool take(struct cursor *cursor, const char *expected, size_t size) {
    return cursor_left(cursor) >= size && memcmp(cursor->at, expected, size) == 0 &&
           cursor_skip(cursor, size);
}

/* The nop counts because a return address is looked up less one. */
static bool x86_64_signal_return(struct cursor *code) {
    return (TAKE(code, "\x90") || TAKE(code, "\x00")) &&
           TAKE(code, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"); /* mov $15, %rax; syscall */
}

/* [endbr64] [bnd] jmp *slot(%rip), then for lazy binding push $n; jmp, or else padding. */
static bool x86_64_plt_entry(const struct cpu *cpu, struct cursor *code, struct stub *stub) {
    const uint8_t *start = code->at;
    bool has_landing_pad = TAKE(code, "\xf3\x0f\x1e\xfa");
    TAKE(code, "\xf2");
    if (stub->code.start % 8 != 0 || !TAKE(code, "\xff\x25"))
        return false;
    int32_t distance = (int32_t)cursor_number(code, 4);
    stub->slot = stub->code.start + (uint64_t)(code->at - start) + distance;
    stub->rule = (struct unwind_rule){.kind = RULE_OFFSET,
                                      .base_register = cpu->sp,
                                      .base_offset = 8,
                                      .return_kind = SAVED_AT_BASE,
                                      .return_offset = -8};
    if (has_landing_pad || stub->code.start % PLT_ENTRY_SIZE != 0 || !TAKE(code, "\x68"))
        return !code->failed;
    stub->rule.kind = RULE_PLT;
    stub->rule.plt_offset = 8;
    stub->rule.plt_push = (int16_t)(code->at + 4 - start);
    return cursor_skip(code, 4) && TAKE(code, "\xe9") && cursor_skip(code, 4);
}

static bool aarch64_signal_return(struct cursor *code) {
    return TAKE(code, "\x1f\x20\x03\xd5"   /* nop */
                      "\x68\x11\x80\xd2"   /* mov x8, #139 */
                      "\x01\x00\x00\xd4"); /* svc #0 */
}

/* [bti c] adrp x16, page; ldr x17, [x16, #offset]; add x16, x16, #offset; [autia1716] br x17 */
static bool aarch64_plt_entry(const struct cpu *cpu, struct cursor *code, struct stub *stub) {
    uint64_t adrp_address = stub->code.start + (TAKE(code, "\x5f\x24\x03\xd5") ? 4 : 0);
    uint32_t adrp = cursor_number(code, 4);
    uint32_t load = cursor_number(code, 4);
    uint32_t add = cursor_number(code, 4);
    TAKE(code, "\x9f\x21\x03\xd5");
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211 ||
        (add & 0xffc003ff) != 0x91000210 || !TAKE(code, "\x20\x02\x1f\xd6"))
        return false;
    int64_t pages = (int32_t)((adrp >> 5 << 13) | (adrp >> 29 & 3) << 11) / (1 << 11);
    stub->slot = (adrp_address & ~UINT64_C(0xfff)) + pages * 0x1000 + (add >> 10 & 0xfff);
    stub->rule = (struct unwind_rule){.kind = RULE_OFFSET,
                                      .base_register = cpu->sp,
                                      .return_kind = SAVED_IN_REGISTER,
                                      .return_offset = cpu->lr};
    return true;
}

/* The PLT's first entry pushes x16 and x30, and then looks like any other. */
static bool aarch64_plt_header(const struct cpu *cpu, struct cursor *code, struct stub *stub) {
    if (!TAKE(code, "\xf0\x7b\xbf\xa9") || !aarch64_plt_entry(cpu, code, stub))
        return false;
    stub->code.start += 4;
    stub->rule.base_offset = 16;
    stub->slot = 0;
    return true;
}

/* larl %r1, slot; lg %r1, 0(%r1); br %r1 */
static bool s390x_plt_entry(struct cursor *code, struct stub *stub) {
    if (stub->code.start % 2 != 0 || !TAKE(code, "\xc0\x10"))
        return false;
    stub->slot = stub->code.start + 2 * (int64_t)(int32_t)cursor_number(code, 4);
    return TAKE(code, "\xe3\x10\x10\x00\x00\x04\x07\xf1");
}

/* std r2, 24(r1); [addis r12, r2, high] ld r12, low(...); mtctr r12; bctr. The slot goes by r2. */
static bool ppc64le_plt_entry(struct cursor *code, const struct stub *stub) {
    if (stub->code.start % 4 != 0 || !TAKE(code, "\x18\x00\x41\xf8"))
        return false;
    uint32_t load = cursor_number(code, 4);
    if (load >> 16 == 0x3d82)
        load = cursor_number(code, 4);
    return (load & 0xffe00003) == 0xe9800000 && TAKE(code, "\xa6\x03\x89\x7d\x20\x04\x80\x4e");
}

/* auipc t3, high; ld t3, low(t3); jalr t1, t3 */
static bool riscv64_plt_entry(struct cursor *code, struct stub *stub) {
    uint32_t auipc = cursor_number(code, 4);
    uint32_t load = cursor_number(code, 4);
    stub->slot = stub->code.start + (int32_t)(auipc & ~0xfffU) + ((int32_t)load >> 20);
    return stub->code.start % 4 == 0 && (auipc & 0xfff) == 0xe17 && (load & 0xfffff) == 0xe3e03 &&
           TAKE(code, "\x67\x03\x0e\x00");
}

/* mov (%esp), %reg; ret. A whole library shares those of its start files, which have no rules. */
static bool i386_pc_thunk(struct cursor *code, struct stub *stub) {
    stub->rule.base_offset = 4;
    stub->rule.return_kind = SAVED_AT_BASE;
    stub->rule.return_offset = -4;
    return (TAKE(code, "\x8b\x1c") || TAKE(code, "\x8b\x14")) && TAKE(code, "\x24\xc3");
}

static bool general_tier_stub(const struct cpu *cpu, struct cursor code, uint64_t address,
                              struct stub *stub) {
    const uint8_t *start = code.at;
    *stub = (struct stub){.code.start = address,
                          .rule = {.kind = RULE_OFFSET,
                                   .base_register = cpu->sp,
                                   .return_kind = SAVED_IN_REGISTER,
                                   .return_offset = cpu->lr}};
    bool is_stub = (strcmp(cpu->name, "s390x") == 0 && s390x_plt_entry(&code, stub)) ||
                   (strcmp(cpu->name, "ppc64le") == 0 && ppc64le_plt_entry(&code, stub)) ||
                   (strcmp(cpu->name, "riscv64") == 0 && riscv64_plt_entry(&code, stub)) ||
                   (strcmp(cpu->name, "i386") == 0 && i386_pc_thunk(&code, stub));
    stub->code.size = (uint64_t)(code.at - start);
    return is_stub;
}

bool stub_recognize(const struct cpu *cpu, const uint8_t *bytes, size_t size, uint64_t address,
                    struct stub *stub) {
    bool is_x86_64 = cpu->lr == NO_REGISTER;
    const struct cursor start = cursor_over(bytes, size);
    struct cursor code = start;
    if (cpu->decode != cpu_x86_64.decode && cpu->decode != cpu_aarch64.decode)
        return general_tier_stub(cpu, code, address, stub);
    if (!is_x86_64 && address % 4 != 0)
        return false;
    *stub = (struct stub){.code.start = address, .rule.kind = RULE_SIGNAL};
    bool is_stub = is_x86_64 ? x86_64_signal_return(&code) : aarch64_signal_return(&code);
    if (!is_stub) {
        code = start;
        is_stub =
            is_x86_64 ? x86_64_plt_entry(cpu, &code, stub) : aarch64_plt_entry(cpu, &code, stub);
    }
    if (!is_stub && !is_x86_64) {
        code = start;
        is_stub = aarch64_plt_header(cpu, &code, stub);
    }
    stub->code.size = address + (uint64_t)(code.at - bytes) - stub->code.start;
    return is_stub;
}
