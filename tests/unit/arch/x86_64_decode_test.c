#include "tests/unit/arch/decoder_cases.h"
#include "tests/unit/unit.h"

/* "t" is the scratch register. */
static const char *const names[REGISTER_COUNT] = {
    "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8",  "r9",  "r10",
    "r11", "r12", "r13", "r14", "r15", "r16", "r17", "r18", "r19", "r20", "r21",
    "r22", "r23", "r24", "r25", "r26", "r27", "r28", "r29", "r30", "t"};
static const struct decoder decoder = {&cpu_x86_64, names};

static void pushes_and_pops(void **state) {
    (void)state;
    static const struct decoder_case cases[] = {
        {"push rbp", "55", "[rsp-8]=rbp; rsp=rsp-8"},
        {"push r13", "41 55", "[rsp-8]=r13; rsp=rsp-8"},
        {"push rsp", "54", "[rsp-8]=rsp; rsp=rsp-8"},
        {"pop rbp", "5d", "rbp=[rsp]; rsp=rsp+8"},
        {"pop r12", "41 5c", "r12=[rsp]; rsp=rsp+8"},
        {"pop rsp", "5c", "rsp=[rsp]"},
        {"push 16", "6a 10", "t=0x10; [rsp-8]=t; rsp=rsp-8; t=?"},
        {"push [rsp+8]", "ff 74 24 08", "t=[rsp+8]; [rsp-8]=t; rsp=rsp-8; t=?"},
        {"pop [rsp+8]", "8f 44 24 08", "t=[rsp]; rsp=rsp+8; [rsp+8]=t; t=?"},
        {"push bp", "66 55", "rsp=rsp-2"},
        {"pushfq", "9c", "[rsp-8]=?; rsp=rsp-8"},
        {"popfq", "9d", "rsp=rsp+8"},
        {"enter 32, 0", "c8 20 00 00", "[rsp-8]=rbp; rsp=rsp-8; rbp=rsp; rsp=rsp-32"},
        {"leave", "c9", "rsp=rbp; rbp=[rsp]; rsp=rsp+8"},
        {"call .+5", "e8 00 00 00 00", "t=0x1005; [rsp-8]=t; rsp=rsp-8; t=?"},
    };
    check_cases(&decoder, cases, COUNT_OF(cases));
}

static void moves(void **state) {
    (void)state;
    static const struct decoder_case cases[] = {
        {"mov rbp, rsp", "48 89 e5", "rbp=rsp"},
        {"{load} mov rsp, r13", "49 8b e5", "rsp=r13"},
        {"mov ebp, eax", "89 c5", "rbp=rax&0xffffffff"},
        {"mov bp, ax", "66 89 c5", "rbp=?"},
        {"mov [rsp+0x200], rbp", "48 89 ac 24 00 02 00 00", "[rsp+512]=rbp"},
        {"mov rsp, [rbp-8]", "48 8b 65 f8", "rsp=[rbp-8]"},
        {"mov rax, [r13+r12*8]", "4b 8b 44 e5 00", "rax=[r13+r12*8]"},
        {"mov r10, [rip+9]", "4c 8b 15 09 00 00 00", "r10=[0x1010]"},
        {"mov rbp, fs:[40]", "64 48 8b 2c 25 28 00 00 00", "rbp=?"},
        {"mov ebp, [rsp]", "8b 2c 24", "rbp=?"},
        {"mov qword ptr [r15+8], 0", "49 c7 47 08 00 00 00 00", "t=0; [r15+8]=t; t=?"},
        {"mov ebp, -1", "bd ff ff ff ff", "rbp=0xffffffff"},
        {"mov rbp, -1", "48 c7 c5 ff ff ff ff", "rbp=0xffffffffffffffff"},
        {"movabs r10, 0x7f0011223344", "49 ba 44 33 22 11 00 7f 00 00", "r10=0x7f0011223344"},
        {"lea rsp, [rsp+rcx*8+16]", "48 8d 64 cc 10", "rsp=rsp+rcx*8+16"},
        {"lea rax, [rip-7]", "48 8d 05 f9 ff ff ff", "rax=0x1000"},
        {"xchg rbp, r13", "4c 87 ed", "t=rbp; rbp=r13; r13=t; t=?"},
        {"xchg rax, r8", "49 90", "t=r8; r8=rax; rax=t; t=?"},
        {"xchg [rsp], rax", "48 87 04 24", "t=[rsp]; [rsp]=rax; rax=t; t=?"},
    };
    check_cases(&decoder, cases, COUNT_OF(cases));
}

static void arithmetic(void **state) {
    (void)state;
    static const struct decoder_case cases[] = {
        {"sub rsp, 0x1000", "48 81 ec 00 10 00 00", "rsp=rsp-4096"},
        {"add rsp, -128", "48 83 c4 80", "rsp=rsp-128"},
        {"add rax, 0x1000", "48 05 00 10 00 00", "rax=rax+4096"},
        {"and rsp, -64", "48 83 e4 c0", "rsp=rsp&0xffffffffffffffc0"},
        {"sub rsp, rbx", "48 29 dc", "rsp=rsp-rbx"},
        {"add rsp, [rsp+8]", "48 03 64 24 08", "t=[rsp+8]; rsp=rsp+t; t=?"},
        {"sub qword ptr [rsp], 5", "48 83 2c 24 05", "t=[rsp]; t=t-5; [rsp]=t; t=?"},
        {"or qword ptr [rsp], 1", "48 83 0c 24 01", "[rsp]=?"},
        {"dec rbp", "48 ff cd", "rbp=rbp-1"},
        {"xor ebp, ebp", "31 ed", "rbp=0"},
    };
    check_cases(&decoder, cases, COUNT_OF(cases));
}

static void clobbers_are_tight(void **state) {
    (void)state;
    static const struct decoder_case cases[] = {
        {"nop", "90", ""},
        {"cmp rsp, [r15+40]", "49 3b 67 28", ""},
        {"test rbp, rbp", "48 85 ed", ""},
        {"mov [rsp-0x14000], eax", "89 84 24 00 c0 fe ff", ""},
        {"lock add dword ptr [rsp], 0", "f0 83 04 24 00", ""},
        {"mov ah, 1", "b4 01", "rax=?"},
        {"sete ch", "0f 94 c5", "rcx=?"},
        {"sete bpl", "40 0f 94 c5", "rbp=?"},
        {"mul rbp", "48 f7 e5", "rax=?; rdx=?"},
        {"mulx rbp, r8, rcx", "c4 e2 bb f6 e9", "rbp=?; r8=?"},
        {"blsr rbp, rax", "c4 e2 d0 f3 c8", "rbp=?"},
        {"lock cmpxchg [rdi], rbp", "f0 48 0f b1 2f", "[rdi]=?; rax=?"},
        {"vzeroupper", "c5 f8 77", ""},
        {"vpaddd ymm4, ymm5, ymm5", "c5 d5 fe e5", ""},
        {"vmovdqu64 [rsp+64], zmm5", "62 f1 fe 48 7f 6c 24 01", ""},
        {"vmovq rbp, xmm4", "c4 e1 f9 7e e5", "rbp=?"},
        {"vmovq xmm5, xmm4", "c5 fa 7e ec", ""},
        {"vpextrq rbp, xmm4, 1", "c4 e3 f9 16 e5 01", "rbp=?"},
        {"kmovq rbp, k4", "c4 e1 fb 93 ec", "rbp=?"},
        {"kandw k5, k4, k4", "c5 dc 41 ec", ""},
        {"fld st(5)", "d9 c5", ""},
    };
    check_cases(&decoder, cases, COUNT_OF(cases));
}

static void control(void **state) {
    (void)state;
    static const struct decoder_case cases[] = {
        {"ret", "c3", "return"},
        {"jne .+0x100", "0f 85 fa 00 00 00", "branch 0x1100"},
        {"jmp .-2", "eb fc", "jump 0xffe"},
        {"call .+0x100", "e8 fb 00 00 00", "call 0x1100"},
        {"call r10", "41 ff d2", "call r10"},
        {"jmp rbx", "ff e3", "goto rbx"},
        {"jmp [r10+rbx*8]", "41 ff 24 da", "goto"},
        {"xbegin .+32", "c7 f8 1a 00 00 00", "rax=?; branch 0x1020"},
        {"hlt", "f4", "trap"},
        {"ud2", "0f 0b", "trap"},
    };
    check_cases(&decoder, cases, COUNT_OF(cases));
}

static void apx(void **state) {
    (void)state;
    static const struct decoder_case cases[] = {
        {"pushp rbp", "d5 08 55", "[rsp-8]=rbp; rsp=rsp-8"},
        {"pop r21", "d5 10 5d", "r21=[rsp]; rsp=rsp+8"},
        {"mov r20, rsp", "d5 18 89 e4", "r20=rsp"},
        {"imul r20, rbp", "d5 c8 af e5", "r20=?"},
        {"push2 rbp, rbx", "62 f4 54 18 ff f3", "[rsp-8]=rbp; rsp=rsp-8; [rsp-8]=rbx; rsp=rsp-8"},
        {"pop2 rbx, rbp", "62 f4 64 18 8f c5", "rbx=[rsp]; rsp=rsp+8; rbp=[rsp]; rsp=rsp+8"},
        {"add rax, rbp, 1", "62 f4 fc 18 83 c5 01", "rax=?"},
    };
    check_cases(&decoder, cases, COUNT_OF(cases));
}

static void invalid_bytes(void **state) {
    (void)state;
    static const struct decoder_case cases[] = {
        {"push es", "06", "invalid"},
        {"only prefixes", "6666666666666666 6666666666666666", "invalid"},
        {"one byte too long", "6666666666666666 48 c7 04 24 00000000", "invalid"},
    };
    check_cases(&decoder, cases, COUNT_OF(cases));
}

static void calls_are_found_from_their_end(void **state) {
    (void)state;
    assert_true(hex_ends_in_call(&cpu_x86_64, "e8 fb 00 00 00"));       /* call .+0x100 */
    assert_true(hex_ends_in_call(&cpu_x86_64, "41 ff d2"));             /* call r10 */
    assert_true(hex_ends_in_call(&cpu_x86_64, "ff 50 08"));             /* call [rax+8] */
    assert_true(hex_ends_in_call(&cpu_x86_64, "ff 94 24 00 01 00 00")); /* call [rsp+256] */
    assert_true(hex_ends_in_call(&cpu_x86_64, "ff 15 10 00 00 00"));    /* call [rip+16] */
    assert_false(hex_ends_in_call(&cpu_x86_64, "41 ff e2"));            /* jmp r10 */
    assert_false(hex_ends_in_call(&cpu_x86_64, "e9 fb 00 00 00"));      /* jmp .+0x100 */
    assert_false(hex_ends_in_call(&cpu_x86_64, "ff d0 90"));            /* call rax; nop */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pushes_and_pops), cmocka_unit_test(moves),
        cmocka_unit_test(arithmetic),      cmocka_unit_test(clobbers_are_tight),
        cmocka_unit_test(control),         cmocka_unit_test(apx),
        cmocka_unit_test(invalid_bytes),   cmocka_unit_test(calls_are_found_from_their_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
