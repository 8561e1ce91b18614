/* Following hand-assembled x86-64 code to its return, on an array stack. */
#include "walker/core/follow.h"

#include "tests/unit/unit.h"

enum {
    RBX = 3,
    RETURN_ADDRESS = 0x1234,
    CALLER_FP = 0x5678,
    CALLER_AT = 40
};

static _Alignas(64) uintptr_t stack[64];
static struct follower follower;
static struct registers registers;

static bool accept_return(void *context, const struct follower *at, enum follow_stop stop) {
    return stop == FOLLOW_AT_RETURN && follow_return(at, context);
}

/* Interrupts `code` with the sp at `stack[sp_at]`, below a caller whose fp was pushed. */
static void interrupt(const uint8_t *code, unsigned sp_at, uintptr_t fp) {
    memset(stack, 0, sizeof stack);
    stack[CALLER_AT - 1] = RETURN_ADDRESS;
    stack[CALLER_AT - 2] = CALLER_FP;
    registers_of_position(
        &cpu_x86_64, (struct position){(uintptr_t)code, (uintptr_t)&stack[sp_at], fp}, &registers);
}

static bool finds_caller(size_t code_size) {
    struct stack_memory memory = {(uintptr_t)stack, (uintptr_t)(stack + COUNT_OF(stack)), 0, true};
    struct position caller;
    struct follow_request request = {
        &cpu_x86_64,   &memory, &registers, registers.pc, registers.pc + code_size,
        accept_return, &caller};
    if (!follow(&follower, &request))
        return false;
    assert_int_equal(caller.pc, RETURN_ADDRESS);
    assert_int_equal(caller.sp, (uintptr_t)&stack[CALLER_AT]);
    assert_int_equal(caller.fp, CALLER_FP);
    return true;
}

static void a_realigned_stack_is_restored_from_where_the_code_saved_it(void **state) {
    (void)state;
    static const uint8_t code[] = {0x48, 0xff, 0xc5,             /* inc rbp */
                                   0x48, 0x8b, 0x64, 0x24, 0x08, /* mov rsp, [rsp + 8] */
                                   0x5d, 0xc3};                  /* pop rbp; ret */
    interrupt(code, 8, 99);
    stack[9] = (uintptr_t)&stack[CALLER_AT - 2];
    assert_true(finds_caller(sizeof code));
}

static void what_is_pushed_on_the_way_is_read_back_and_never_written(void **state) {
    (void)state;
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, /* push rbp; mov rbp, rsp */
                                   0x48, 0x83, 0xe4, 0xc0, /* and rsp, -64 */
                                   0xc9, 0xc3};            /* leave; ret */
    interrupt(code, CALLER_AT - 1, CALLER_FP);
    stack[CALLER_AT - 2] = 0;
    assert_true(finds_caller(sizeof code));
    assert_int_equal(stack[CALLER_AT - 2], 0);
}

static void a_loop_is_left_by_its_other_branch(void **state) {
    (void)state;
    static const uint8_t code[] = {0x74, 0x03,  /* top: je out */
                                   0x50,        /* push rax */
                                   0xeb, 0xfb,  /* jmp top */
                                   0x5d, 0xc3}; /* out: pop rbp; ret */
    interrupt(code, CALLER_AT - 2, 0);
    assert_true(finds_caller(sizeof code));
}

static void a_switch_of_thousands_of_comparisons_is_passed(void **state) {
    (void)state;
    enum {
        CASES = 20000,
        BRANCH = 6
    };
    static uint8_t code[CASES * BRANCH + 2];
    memcpy(code + CASES * BRANCH, (uint8_t[]){0x5d, 0xc3}, 2); /* out: pop rbp; ret */
    for (int32_t i = 0; i < CASES; i++) {
        int32_t to_out = (CASES - 1 - i) * BRANCH;
        memcpy(code + i * BRANCH, (uint8_t[]){0x0f, 0x84}, 2); /* je out */
        memcpy(code + i * BRANCH + 2, &to_out, sizeof to_out);
    }
    interrupt(code, CALLER_AT - 2, 0);
    assert_true(finds_caller(sizeof code));
}

static void an_endless_loop_gives_no_caller(void **state) {
    (void)state;
    static const uint8_t code[] = {0xeb, 0xfe, 0xc3};
    interrupt(code, CALLER_AT - 1, CALLER_FP);
    assert_false(finds_caller(sizeof code));
}

static void an_sp_kept_in_a_register_needs_that_register(void **state) {
    (void)state;
    static const uint8_t code[] = {0x48, 0x89, 0xdc, 0x5d, 0xc3}; /* mov rsp, rbx; pop rbp; ret */
    interrupt(code, 4, 0);
    registers.value[RBX] = (uintptr_t)&stack[CALLER_AT - 2];
    assert_false(finds_caller(sizeof code));
    registers.known |= 1 << RBX;
    assert_true(finds_caller(sizeof code));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_realigned_stack_is_restored_from_where_the_code_saved_it),
        cmocka_unit_test(what_is_pushed_on_the_way_is_read_back_and_never_written),
        cmocka_unit_test(a_loop_is_left_by_its_other_branch),
        cmocka_unit_test(a_switch_of_thousands_of_comparisons_is_passed),
        cmocka_unit_test(an_endless_loop_gives_no_caller),
        cmocka_unit_test(an_sp_kept_in_a_register_needs_that_register),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
