#include "tests/unit/arch/decoder_cases.h"
#include "tests/unit/unit.h"

static const char *const names[REGISTER_COUNT] = {
    "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
    "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
    "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp"};
static const struct decoder decoder = {&cpu_aarch64, names};

static void frames(void **state) {
    (void)state;
    static const struct decoder_case cases[] = {
        {"stp x29, x30, [sp, #-32]!", "a9be7bfd", "[sp-32]=x29; [sp-24]=x30; sp=sp-32"},
        {"stp x29, x30, [sp, #48]", "a9037bfd", "[sp+48]=x29; [sp+56]=x30"},
        {"ldp x29, x30, [sp], #16", "a8c17bfd", "x29=[sp]; x30=[sp+8]; sp=sp+16"},
        {"ldp x29, x30, [x29]", "a9407bbd", "x30=[x29+8]; x29=[x29]"},
        {"stp xzr, x12, [sp, #16]", "a90133ff", "[sp+16]=?; [sp+24]=x12"},
        {"ldp w29, w30, [sp], #16", "28c27bfd", "sp=sp+16; x29=?; x30=?"},
        {"str x30, [sp, #-16]!", "f81f0ffe", "[sp-16]=x30; sp=sp-16"},
        {"ldr x30, [sp], #16", "f84107fe", "x30=[sp]; sp=sp+16"},
        {"ldr x8, [x28, #1000]", "f941f788", "x8=[x28+1000]"},
        {"ldur x20, [x29, #-8]", "f85f83b4", "x20=[x29-8]"},
        {"ldr x9, [x21, x8, lsl #3]", "f8687aa9", "x9=[x21+x8*8]"},
        {"ldr x9, [x21, w8, uxtw #3]", "f8685aa9", "x9=?"},
        {"ldr x8, .+8", "58000048", "x8=[0x1008]"},
        {"ldar x8, [x28]", "c8dfff88", "x8=[x28]"},
    };
    check_cases(&decoder, cases, COUNT_OF(cases));
}

static void vector_transfers(void **state) {
    (void)state;
    static const struct decoder_case cases[] = {
        {"stp q0, q1, [sp, #-32]!", "adbf07e0", "sp=sp-32"},
        {"ldp d8, d9, [sp], #64", "6cc427e8", "sp=sp+64"},
        {"str q29, [sp, #-16]!", "3c9f0ffd", "sp=sp-16"},
        {"ldr q29, [sp, #32]", "3dc00bfd", ""},
        {"st1 {v0.2d-v3.2d}, [sp], x8", "4c882fe0", "sp=sp+x8"},
        {"ld1 {v0.2d-v3.2d}, [sp], #64", "4cdf2fe0", "sp=sp+64"},
        {"ld1 {v8.1d-v10.1d}, [sp], #24", "0cdf6fe8", "sp=sp+24"},
        {"ld2 {v0.d, v1.d}[1], [sp], #16", "4dff87e0", "sp=sp+16"},
        {"ld4r {v0.4s-v3.4s}, [sp], #16", "4dffebe0", "sp=sp+16"},
        {"addvl sp, sp, #-2", "043f57df", "sp=?"},
    };
    check_cases(&decoder, cases, COUNT_OF(cases));
}

static void arithmetic(void **state) {
    (void)state;
    static const struct decoder_case cases[] = {
        {"mov x29, sp", "910003fd", "x29=sp"},
        {"mov x29, x8", "aa0803fd", "x29=x8"},
        {"mov w29, w8", "2a0803fd", "x29=x8&0xffffffff"},
        {"sub sp, sp, #1, lsl #12", "d14007ff", "sp=sp-4096"},
        {"add x29, sp, #80", "910143fd", "x29=sp+80"},
        {"sub sp, sp, x8", "cb2863ff", "sp=sp-x8"},
        {"sub x8, x20, x3, lsl #3", "cb030e88", "x8=x20-x3*8"},
        {"add x24, x20, w2, uxtw #3", "8b224e98", "x24=x2&0xffffffff; x24=x20+x24*8"},
        {"add sp, sp, w2, sxtw", "8b22c3ff", "sp=?"},
        {"and sp, x8, #-16", "927ced1f", "sp=x8&0xfffffffffffffff0"},
        {"and w0, w1, #0x81818181", "1201c420", "x0=x1&0x81818181"},
        {"mov x8, #0x3fc0", "d287f808", "x8=0x3fc0"},
        {"orr x8, xzr, #0x3fc0", "b27a1fe8", "x8=0x3fc0"},
        {"mov x8, #-64", "928007e8", "x8=0xffffffffffffffc0"},
        {"mov w8, #-64", "128007e8", "x8=0xffffffc0"},
        {"movk x8, #1, lsl #16", "f2a00028", "x8=x8&0xffffffff0000ffff; x8=x8+65536"},
        {"adr x30, .-3", "30fffffe", "x30=0xffd"},
        {"adrp x8, .+0x2000", "d0000008", "x8=0x3000"},
    };
    check_cases(&decoder, cases, COUNT_OF(cases));
}

static void clobbers_are_tight(void **state) {
    (void)state;
    static const struct decoder_case cases[] = {
        {"cmp sp, x8", "eb2863ff", ""},
        {"tst x29, #7", "f2400bbf", ""},
        {"ccmp x0, x1, #13, eq", "fa41000d", ""},
        {"ldr wzr, [x8]", "b940011f", ""},
        {"prfm pldl1keep, [x29]", "f98003a0", ""},
        {"paciasp", "d503233f", ""},
        {"autiaz", "d503239f", ""},
        {"pacia x30, x29", "dac103be", ""},
        {"xpaclri", "d50320ff", ""},
        {"fmov d29, x0", "9e67001d", ""},
        {"fmov x29, d0", "9e66001d", "x29=?"},
        {"umov w29, v0.b[1]", "0e033c1d", "x29=?"},
        {"stlxr w8, x29, [x0]", "c808fc1d", "x8=?"},
        {"casal x8, x29, [x0]", "c8e8fc1d", "x8=?"},
        {"ldaddal x29, x8, [x0]", "f8fd0008", "x8=?"},
        {"cntb x29", "0420e3fd", "x29=?"},
        {"mrs x29, nzcv", "d53b421d", "x29=?"},
    };
    check_cases(&decoder, cases, COUNT_OF(cases));
}

static void control(void **state) {
    (void)state;
    static const struct decoder_case cases[] = {
        {"ret", "d65f03c0", "return"},
        {"retaa", "d65f0bff", "return"},
        {"ret x8", "d65f0100", "goto x8"},
        {"br x8", "d61f0100", "goto x8"},
        {"b .-4", "17ffffff", "jump 0xffc"},
        {"b.al .+8", "5400004e", "jump 0x1008"},
        {"b.hi .+8", "54000048", "branch 0x1008"},
        {"cbz x0, .-8", "b4ffffc0", "branch 0xff8"},
        {"tbnz x0, #63, .+12", "b7f80060", "branch 0x100c"},
        {"bl .+0x100", "94000040", "x30=?; call 0x1100"},
        {"blr x8", "d63f0100", "x30=?; call x8"},
        {"svc #0", "d4000001", "x0=?"},
        {"brk #0", "d4200000", "trap"},
        {"dcps1 #0xdeae", "d4bbd5c1", "trap"},
        {"udf #0", "00000000", "trap"},
        {"unallocated", "02000000", "invalid"},
    };
    check_cases(&decoder, cases, COUNT_OF(cases));
}

static void calls_are_found_from_their_end(void **state) {
    (void)state;
    assert_true(hex_ends_in_call(&cpu_aarch64, "97ffffff"));  /* bl .-4 */
    assert_true(hex_ends_in_call(&cpu_aarch64, "d63f0100"));  /* blr x8 */
    assert_true(hex_ends_in_call(&cpu_aarch64, "d73f091f"));  /* blraa x8, sp */
    assert_false(hex_ends_in_call(&cpu_aarch64, "17ffffff")); /* b .-4 */
    assert_false(hex_ends_in_call(&cpu_aarch64, "d61f0100")); /* br x8 */
    assert_false(hex_ends_in_call(&cpu_aarch64, "d65f03c0")); /* ret */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames),     cmocka_unit_test(vector_transfers),
        cmocka_unit_test(arithmetic), cmocka_unit_test(clobbers_are_tight),
        cmocka_unit_test(control),    cmocka_unit_test(calls_are_found_from_their_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
