/* Frame descriptions that the tests' own libraries do not have. */
#include "arch/host.h"
#include "walker/dwarf/cfi_reader.h"
#include "walker/dwarf/stubs.h"

#include "tests/unit/unit.h"

/* DW_CFA_* and DW_OP_*. Column 16 serves as the return address's on either CPU. */
enum {
    UNDEFINED = 0x07,
    IN_REGISTER = 0x09,
    BASE = 0x0c,
    BASE_EXPRESSION = 0x0f,
    SAVED_EXTENDED = 0x05,
    SAVED = 0x80,
    NEGATE_RA_STATE = 0x2d,
    DEREF = 0x06,
    CONSTANT_SIGNED_BYTE = 0x09,
    AND = 0x1a,
    PLUS = 0x22,
    PLUS_CONSTANT = 0x23,
    SKIP = 0x2f,
    REGISTER_PLUS = 0x70,
    RETURN_COLUMN = 16,
};

#define SP (host_cpu()->sp)
#define FP (host_cpu()->fp)
#define RULE_OF(...)                                                                               \
    compile(*state, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static int set_up(void **state) {
    *state = cfi_reader_new(NULL);
    return *state ? 0 : -1;
}

static int tear_down(void **state) {
    cfi_reader_free(*state);
    return 0;
}

static void keep_rule(void *context, struct extent code, const struct unwind_rule *rule) {
    (void)code;
    *(struct unwind_rule *)context = *rule;
}

static struct unwind_rule compile(struct cfi_reader *cfi, const uint8_t *bytes, size_t size) {
    const uint8_t on_entry[] = {BASE, SP, 8, SAVED | RETURN_COLUMN, 1};
    struct frame_preamble preamble = {.code_alignment = 1,
                                      .data_alignment = -8,
                                      .return_column = RETURN_COLUMN,
                                      .instructions = cursor_over(on_entry, sizeof on_entry)};
    struct frame_description description = {{0x1000, 64}, &preamble, cursor_over(bytes, size)};
    struct unwind_rule rule = {0};
    assert_true(cfi_reader_read(cfi, &description, description.code, keep_rule, &rule));
    return rule;
}

static void what_a_walk_does_not_need_is_ignored(void **state) {
    struct unwind_rule rule =
        RULE_OF(NEGATE_RA_STATE, SAVED_EXTENDED, 0xc8, 0x01, 3, BASE, SP, 32, SAVED | FP, 2);
    assert_true(rule.kind == RULE_OFFSET && rule.base_register == SP && rule.base_offset == 32);
    assert_true(rule.fp_kind == SAVED_AT_BASE && rule.fp_offset == -16);
}

static void a_base_that_is_loaded(void **state) {
    struct unwind_rule rule =
        RULE_OF(BASE_EXPRESSION, 5, REGISTER_PLUS + SP, 40, DEREF, PLUS_CONSTANT, 8);
    assert_true(rule.kind == RULE_LOADED && rule.base_register == SP);
    assert_true(rule.load_offset == 40 && rule.load_addend == 8);
    assert_true(rule.return_kind == SAVED_AT_BASE && rule.return_offset == -8);
}

static void values_in_registers_or_nowhere(void **state) {
    struct unwind_rule rule = RULE_OF(IN_REGISTER, RETURN_COLUMN, 5, IN_REGISTER, FP, 9);
    assert_true(rule.return_kind == SAVED_IN_REGISTER && rule.return_offset == 5);
    assert_true(rule.fp_kind == SAVED_IN_REGISTER && rule.fp_offset == 9);
    assert_int_equal(RULE_OF(UNDEFINED, FP).fp_kind, SAVED_LOST);
    assert_int_equal(RULE_OF(UNDEFINED, RETURN_COLUMN).kind, RULE_OUTERMOST);
}

static void what_no_rule_can_say_gets_none(void **state) {
    assert_int_equal(
        RULE_OF(BASE_EXPRESSION, 5, REGISTER_PLUS + SP, 0, CONSTANT_SIGNED_BYTE, 0xe0, AND).kind,
        RULE_NONE);
    assert_int_equal(
        RULE_OF(BASE_EXPRESSION, 5, REGISTER_PLUS + SP, 0, REGISTER_PLUS + 9, 0, PLUS).kind,
        RULE_NONE);
    assert_int_equal(RULE_OF(IN_REGISTER, SP, 8).kind, RULE_NONE);
}

static void malformed_descriptions_get_no_rule(void **state) {
    assert_int_equal(RULE_OF(BASE_EXPRESSION, 3, SKIP, 0xfd, 0xff).kind, RULE_NONE);
    assert_int_equal(RULE_OF(IN_REGISTER, FP, 0xff, 0xff, 0xff, 0x7f).kind, RULE_NONE);
    assert_int_equal(RULE_OF(BASE_EXPRESSION, 100).kind, RULE_NONE);
    assert_int_equal(RULE_OF(0x3e).kind, RULE_NONE);
}

static void stubs_of_both_cpus(void **state) {
    (void)state;
    const uint32_t plt[] = {0xd503245f, 0xf0fffff0, 0xf9400e11, 0x91006210, 0xd503219f, 0xd61f0220};
    const uint32_t sigreturn[] = {0xd503201f, 0xd2801168, 0xd4000001};
    const uint8_t lazy[] = "\xff\x25\x10\x00\x00\x00\x68\x01\x00\x00\x00\xe9\xe0\xff\xff\xff";
    struct stub stub;
    assert_true(stub_recognize(&cpu_aarch64, (const uint8_t *)plt, sizeof plt, 0x5000, &stub));
    assert_true(stub.slot == 0x4018 && stub.code.size == sizeof plt);
    assert_false(stub_recognize(&cpu_aarch64, (const uint8_t *)plt, 20, 0x5000, &stub));
    assert_true(stub_recognize(&cpu_aarch64, (const uint8_t *)sigreturn, 12, 0x5000, &stub));
    assert_int_equal(stub.rule.kind, RULE_SIGNAL);
    assert_true(stub_recognize(&cpu_x86_64, lazy, 16, 0x5000, &stub));
    assert_true(stub.slot == 0x5016 && stub.rule.kind == RULE_PLT && stub.rule.plt_push == 11);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_a_walk_does_not_need_is_ignored),
        cmocka_unit_test(a_base_that_is_loaded),
        cmocka_unit_test(values_in_registers_or_nowhere),
        cmocka_unit_test(what_no_rule_can_say_gets_none),
        cmocka_unit_test(malformed_descriptions_get_no_rule),
        cmocka_unit_test(stubs_of_both_cpus),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
