#include "tests/unit/unit.h"
#include "walker/native/unwind.h"

enum {
    BOTTOM = 0x70000,
    CALLER_PC = 0x401234,
    CALLER_FP = 0x7fff0,
    RBX = 3,
    R10 = 10,
};

#define SLOT(number) (BOTTOM + (number) * sizeof(uintptr_t))

static uintptr_t words[10000];
static struct stack_memory stack;
static const struct cpu *const x86 = &cpu_x86_64;
static const struct cpu *const arm = &cpu_aarch64;
static const struct registers no_registers;

static int clear_stack(void **state) {
    (void)state;
    memset(words, 0, sizeof words);
    stack = (struct stack_memory){BOTTOM, SLOT(COUNT_OF(words)), (uintptr_t)words - BOTTOM, true};
    return 0;
}

/* The return address just below the base, and fp below that unless `fp_kind` says otherwise. */
static struct unwind_rule pushed(unsigned base_register, int base_offset, enum saved_kind fp_kind) {
    return (struct unwind_rule){.kind = RULE_OFFSET,
                                .base_register = base_register,
                                .base_offset = base_offset,
                                .return_kind = SAVED_AT_BASE,
                                .return_offset = -8,
                                .fp_kind = fp_kind,
                                .fp_offset = -16};
}

static void assert_caller(const struct cpu *cpu, struct unwind_rule rule,
                          const struct registers *leaf, struct position at, uintptr_t sp,
                          uintptr_t fp) {
    assert_int_equal(unwind_step(cpu, &rule, &stack, leaf, &at), WALK_CONTINUES);
    assert_int_equal(at.pc, CALLER_PC);
    assert_int_equal(at.sp, sp);
    assert_int_equal(at.fp, fp);
}

static void assert_end(const struct cpu *cpu, struct unwind_rule rule, const struct registers *leaf,
                       struct position at, enum walk_end end) {
    struct position before = at;
    assert_int_equal(unwind_step(cpu, &rule, &stack, leaf, &at), end);
    assert_memory_equal(&at, &before, sizeof at);
}

static void record_at_the_top_of_a_frame(void **state) {
    (void)state;
    words[4] = CALLER_FP;
    words[5] = CALLER_PC;
    struct position at = {1, SLOT(0), SLOT(4)};
    for (const struct cpu *cpu = x86; cpu; cpu = cpu == x86 ? arm : NULL) {
        assert_caller(cpu, pushed(cpu->sp, 48, SAVED_UNCHANGED), NULL, at, SLOT(6), SLOT(4));
        assert_caller(cpu, pushed(cpu->sp, 48, SAVED_AT_BASE), NULL, at, SLOT(6), CALLER_FP);
        assert_caller(cpu, pushed(cpu->fp, 16, SAVED_AT_BASE), NULL, at, SLOT(6), CALLER_FP);
        assert_caller(cpu, pushed(cpu->sp, 48, SAVED_LOST), NULL, at, SLOT(6), 0);
    }
}

static void record_at_the_bottom_of_a_frame(void **state) {
    (void)state;
    words[2] = CALLER_FP;
    words[3] = CALLER_PC;
    struct position at = {1, SLOT(0), SLOT(2)};
    struct unwind_rule rule = pushed(arm->fp, 64, SAVED_AT_BASE);
    rule.fp_offset = -64;
    rule.return_offset = -56;
    assert_caller(arm, rule, NULL, at, SLOT(10), CALLER_FP);

    rule = pushed(arm->sp, 70000, SAVED_AT_REGISTER);
    rule.return_kind = SAVED_AT_REGISTER;
    rule.fp_offset = 16;
    rule.return_offset = 24;
    assert_caller(arm, rule, NULL, at, BOTTOM + 70000, CALLER_FP);
}

static void return_address_in_the_link_register(void **state) {
    (void)state;
    struct unwind_rule rule = pushed(arm->sp, 0, SAVED_UNCHANGED);
    rule.return_kind = SAVED_IN_REGISTER;
    rule.return_offset = arm->lr;
    struct registers leaf = {.known = UINT32_MAX};
    leaf.value[arm->lr] = CALLER_PC | UINT64_C(0x002a) << 48;
    struct position at = {1, SLOT(2), CALLER_FP};
    assert_caller(arm, rule, &leaf, at, SLOT(2), CALLER_FP);
    assert_end(arm, rule, NULL, at, WALK_NO_UNWIND_INFO);
    assert_end(arm, rule, &no_registers, at, WALK_NO_UNWIND_INFO);
}

static void signed_return_address_on_the_stack(void **state) {
    (void)state;
    words[1] = CALLER_PC | UINT64_C(0x0055) << 48;
    assert_caller(arm, pushed(arm->sp, 16, SAVED_UNCHANGED), NULL, (struct position){1, SLOT(0), 7},
                  SLOT(2), 7);
}

static void base_in_another_register(void **state) {
    (void)state;
    words[7] = CALLER_PC;
    struct registers leaf = {.value[RBX] = SLOT(4), .known = 1 << RBX};
    struct position at = {1, SLOT(0), 7};
    assert_caller(x86, pushed(RBX, 32, SAVED_UNCHANGED), &leaf, at, SLOT(8), 7);
    assert_end(x86, pushed(RBX, 32, SAVED_UNCHANGED), NULL, at, WALK_NO_UNWIND_INFO);
}

static void realigned_stack(void **state) {
    (void)state;
    words[3] = SLOT(12);
    words[4] = CALLER_FP;
    words[11] = CALLER_PC;
    struct unwind_rule rule = pushed(x86->fp, 0, SAVED_AT_FP);
    rule.kind = RULE_LOADED;
    rule.load_offset = -8;
    rule.fp_offset = 0;
    assert_caller(x86, rule, NULL, (struct position){1, SLOT(0), SLOT(4)}, SLOT(12), CALLER_FP);
    assert_end(x86, rule, NULL, (struct position){1, SLOT(0), 8}, WALK_BAD_STACK);

    rule = pushed(R10, 0, SAVED_AT_FP);
    rule.fp_offset = 0;
    struct registers epilogue = {.value[R10] = SLOT(12), .known = 1 << R10};
    assert_caller(x86, rule, &epilogue, (struct position){1, SLOT(5), SLOT(20)}, SLOT(12),
                  SLOT(20));
}

static void frame_pointer_already_popped(void **state) {
    (void)state;
    words[0] = CALLER_PC;
    assert_caller(x86, pushed(x86->sp, 8, SAVED_AT_BASE), &no_registers,
                  (struct position){1, SLOT(0), CALLER_FP}, SLOT(1), CALLER_FP);
}

static void plt_entry_before_and_after_its_push(void **state) {
    (void)state;
    words[1] = CALLER_PC;
    struct unwind_rule rule = pushed(x86->sp, 0, SAVED_UNCHANGED);
    rule.kind = RULE_PLT;
    rule.plt_offset = 8;
    rule.plt_push = 11;
    assert_caller(x86, rule, &no_registers, (struct position){0x1026, SLOT(1), 7}, SLOT(2), 7);
    assert_caller(x86, rule, &no_registers, (struct position){0x102b, SLOT(0), 7}, SLOT(2), 7);
}

static void walks_end_with_a_reason(void **state) {
    (void)state;
    words[1] = words[3] = CALLER_PC;
    struct position at = {1, SLOT(4), SLOT(0)};
    assert_end(x86, (struct unwind_rule){.kind = RULE_OUTERMOST}, NULL, at, WALK_ROOT);
    assert_end(x86, (struct unwind_rule){.kind = RULE_NONE}, NULL, at, WALK_NO_UNWIND_INFO);
    assert_end(x86, pushed(x86->fp, 16, SAVED_AT_BASE), NULL, at, WALK_BAD_STACK);
    assert_end(x86, pushed(x86->sp, 0, SAVED_AT_BASE), NULL, at, WALK_BAD_STACK);
    assert_end(x86, pushed(x86->sp, 8, SAVED_AT_BASE), NULL, at, WALK_BAD_STACK);
    assert_end(x86, pushed(x86->sp, 12, SAVED_AT_BASE), NULL, at, WALK_BAD_STACK);
    assert_end(x86, pushed(x86->sp, 1 << 20, SAVED_AT_BASE), NULL, at, WALK_BAD_STACK);
}

static void signal_frames(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = i;
    struct unwind_rule rule = {.kind = RULE_SIGNAL};
    struct position at = {1, SLOT(0), 0};
    struct registers found;
    assert_true(unwind_signal_frame(x86, &rule, &stack, &at, &found));
    assert_true(found.value[x86->fp] == 15 && found.value[x86->sp] == 20 && found.pc == 21);
    assert_int_equal(found.known, 0xffff);
    assert_true(unwind_signal_frame(arm, &rule, &stack, &at, &found));
    assert_true(found.value[arm->lr] == 69 && found.value[arm->sp] == 70 && found.pc == 71);

    at.sp = stack.high - 64;
    assert_false(unwind_signal_frame(x86, &rule, &stack, &at, &found));
    at.sp = SLOT(0);
    rule.kind = RULE_OFFSET;
    assert_false(unwind_signal_frame(x86, &rule, &stack, &at, &found));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(record_at_the_top_of_a_frame, clear_stack),
        cmocka_unit_test_setup(record_at_the_bottom_of_a_frame, clear_stack),
        cmocka_unit_test_setup(return_address_in_the_link_register, clear_stack),
        cmocka_unit_test_setup(signed_return_address_on_the_stack, clear_stack),
        cmocka_unit_test_setup(base_in_another_register, clear_stack),
        cmocka_unit_test_setup(realigned_stack, clear_stack),
        cmocka_unit_test_setup(frame_pointer_already_popped, clear_stack),
        cmocka_unit_test_setup(plt_entry_before_and_after_its_push, clear_stack),
        cmocka_unit_test_setup(walks_end_with_a_reason, clear_stack),
        cmocka_unit_test_setup(signal_frames, clear_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
