/* Whatever the skim passes, the whole decoder must see in the same way. */
#include "arch/cpu.h"
#include "arch/describe.h"
#include "arch/x86_64/x86_64.h"

#include <stdlib.h>
#include <string.h>

#include "tests/unit/unit.h"

enum {
    PC = 0x100000,
    SP = 0x7000,
    FRAME_SIZE = 48,
    RANDOM_INSTRUCTIONS = 2000000,
};

static uintptr_t next_pc(const struct instruction *instruction) {
    return instruction->flow == FLOW_JUMP     ? instruction->target
           : instruction->flow == FLOW_RETURN ? (uintptr_t)PC
                                              : (uintptr_t)PC + instruction->length;
}

/* 0 if the instruction does anything to the sp but add a constant. */
static uintptr_t next_sp(const struct instruction *instruction) {
    uintptr_t sp = SP;
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        if (effect->operation == OPERATION_STORE || effect->data != X86_RSP)
            continue;
        if (effect->operation != OPERATION_SET || effect->base != X86_RSP ||
            effect->index != NO_REGISTER)
            return 0;
        sp += effect->offset;
    }
    return instruction->clobbered & register_bit(X86_RSP) ? 0 : sp;
}

static bool stores_to_record(const struct instruction *instruction) {
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        if (effect->operation == OPERATION_STORE && effect->base == X86_RSP &&
            effect->offset >= FRAME_SIZE - 16 && effect->offset < FRAME_SIZE)
            return true;
    }
    return false;
}

static bool stop_fits(enum skim_stop stop, enum flow flow) {
    if (flow == FLOW_CALL || flow == FLOW_RETURN)
        return stop == (flow == FLOW_CALL ? SKIM_AFTER_CALL : SKIM_AT_RETURN);
    return stop == SKIM_GOES_ON && (flow == FLOW_NEXT || flow == FLOW_BRANCH || flow == FLOW_JUMP);
}

static void fill_randomly(uint8_t *bytes, size_t size) {
    static const char *const starts[] = {
        "",         "\x66",     "\x48",     "\x49",     "\x4c",         "\x41",
        "\x0f",     "\x48\x0f", "\x66\x0f", "\xf3\x0f", "\xf2\x48\x0f", "\x66\x66\x66\x0f",
        "\xf0\x48", "\x66\x48", "\xc5",     "\xc4\xe1", "\xc4\x41",     "\xc4",
        "\x48\x89", "\x48\x83", "\x48\x81", "\x49\x3b", "\x48\x89\x6c", "\x48\xc7\x44\x24"};
    for (size_t i = 0; i < size; i++)
        bytes[i] = random() % 8 == 0 ? 0x24 : (uint8_t)random();
    for (const char *start = starts[random() % COUNT_OF(starts)]; *start; start++)
        *bytes++ = (uint8_t)*start;
}

static void random_instructions(void **state) {
    (void)state;
    size_t passed = 0;
    srandom(1);
    for (int i = 0; i < RANDOM_INSTRUCTIONS; i++) {
        uint8_t bytes[1 + LONGEST_INSTRUCTION];
        fill_randomly(bytes, sizeof bytes);
        struct skim skim = {.frame_size = FRAME_SIZE, .pc = PC, .sp = SP};
        enum skim_stop stop = x86_64_skim(bytes, 1, &skim);
        if (stop == SKIM_GIVES_UP)
            continue;
        passed++;
        struct instruction instruction;
        if (!x86_64_decode(bytes, PC, &instruction) || !stop_fits(stop, instruction.flow) ||
            skim.pc != next_pc(&instruction) || skim.sp != next_sp(&instruction) ||
            (stores_to_record(&instruction) && skim.fp != FP_TO_BE_SAVED))
            fail_msg("%02x %02x %02x %02x %02x %02x", bytes[0], bytes[1], bytes[2], bytes[3],
                     bytes[4], bytes[5]);
    }
    assert_true(passed > RANDOM_INSTRUCTIONS / 4);
}

#define SKIM(text, expected_stop) skim_text(text, sizeof(text) - 1, expected_stop)

static struct skim skim_text(const char *text, size_t size, enum skim_stop expected_stop) {
    uint8_t bytes[64] = {0};
    memcpy(bytes, text, size);
    struct skim skim = {.frame_size = FRAME_SIZE, .pc = PC, .sp = SP};
    assert_int_equal(x86_64_skim(bytes, size, &skim), expected_stop);
    return skim;
}

static void both_prologues_say_where_the_fp_will_go(void **state) {
    (void)state;
    struct skim skims[] = {
        /* mov [rsp-0x14000], eax; push rbp; sub rsp, 32; call */
        SKIM("\x89\x84\x24\x00\xc0\xfe\xff\x55\x48\x83\xec\x20\xe8\x01\0\0\0", SKIM_AFTER_CALL),
        /* sub rsp, 40; mov [rsp+32], rbp; call r10 */
        SKIM("\x48\x81\xec\x28\0\0\0\x48\x89\x6c\x24\x20\x41\xff\xd2", SKIM_AFTER_CALL),
    };
    for (size_t i = 0; i < COUNT_OF(skims); i++) {
        assert_int_equal(skims[i].sp + FRAME_SIZE, SP + 8);
        assert_int_equal(skims[i].fp, FP_TO_BE_SAVED);
        assert_int_equal(skims[i].fp_slot, SP - 8);
    }
}

static void an_epilogue_says_where_the_fp_comes_from(void **state) {
    (void)state;
    /* add rsp, 32; pop rbp; cmp rsp, [r15+0x340]; ja; ret */
    struct skim skim =
        SKIM("\x48\x83\xc4\x20\x5d\x49\x3b\xa7\x40\x03\0\0\x77\x01\xc3", SKIM_AT_RETURN);
    assert_int_equal(skim.sp + 8, SP + FRAME_SIZE);
    assert_int_equal(skim.fp, FP_TO_BE_RESTORED);
    assert_int_equal(skim.fp_slot, SP + FRAME_SIZE - 16);
}

static void a_spill_of_the_fp_is_no_save(void **state) {
    (void)state;
    assert_int_equal(SKIM("\x48\x89\x6c\x24\x08", SKIM_GOES_ON).fp, FP_UNTOUCHED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_instructions),
        cmocka_unit_test(both_prologues_say_where_the_fp_will_go),
        cmocka_unit_test(an_epilogue_says_where_the_fp_comes_from),
        cmocka_unit_test(a_spill_of_the_fp_is_no_save),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
