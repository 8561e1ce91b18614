/* The walker on hand-built stacks, in the places where HotSpot's AArch64 code has no counterpart on
 * x86-64. The instructions are what the named versions generate, less what has no bearing. */
#include "arch/aarch64/aarch64.h"
#include "tests/unit/walker/model_vm.h"
#include "walker/hotspot/frames.h"

#include "tests/unit/unit.h"

enum {
    WORD = sizeof(uintptr_t),
    FRAME_WORDS = 6,
    SCRATCH = 8,
    /* Where instructions go in a blob: after the call that the model describes. */
    CODE_AT = 64
};

static const uintptr_t signature = UINT64_C(0x2a) << 48;
static const char in_caller[] = "[root];App.main:0_0;App.work:0_j";
static const char in_stub[] = "[root];App.main:0_0;App.work:0_j;stub";

static struct model_method main_method, work, leaf;
static struct model_blob *compiled;
static uintptr_t interpreter;

#define PLACE(address, ...)                                                                        \
    place(address, (const uint32_t[]){__VA_ARGS__}, sizeof((const uint32_t[]){__VA_ARGS__}))

static uintptr_t place(uintptr_t address, const uint32_t *code, size_t size) {
    memcpy((void *)address, code, size);
    return address;
}

/* The stack has an interpreted App.main, and above it a compiled App.work that makes a call. */
static int set_up(void **state) {
    struct model *model = *state = model_new(&cpu_aarch64);
    model_method(&main_method, "App", "main", 10);
    model_method(&work, "App", "work", 20);
    model_method(&leaf, "Lib", "leaf", 30);
    compiled = model_compile(FRAME_WORDS, 1, (struct model_method *[]){&work});
    PLACE(model_return_address(compiled) - 4, 0x94000000 /* bl . */);
    model_push_interpreted(model, &main_method, 0);
    interpreter = model->top.pc + CODE_AT;
    model_push_compiled(model, compiled);
    return 0;
}

static int tear_down(void **state) {
    model_free(*state);
    return 0;
}

static uintptr_t new_stub(const char *name) {
    struct model_blob *blob = model_compile(0, 1, (struct model_method *[]){&leaf});
    blob->name = name;
    return (uintptr_t)blob->code + CODE_AT;
}

static void set(struct model *model, unsigned number, uintptr_t value) {
    model->registers.value[number] = value;
    model->registers.known |= UINT32_C(1) << number;
}

/* Interrupts the newest frame's callee, which has claimed `words` of stack and saved nothing. */
static void interrupt_callee(struct model *model, uintptr_t pc, unsigned words) {
    struct position at = {pc, model->top.sp - words * WORD, model->top.fp};
    registers_of_position(model->cpu, at, &model->registers);
    set(model, AARCH64_LR, model->top.pc);
}

static void a_leaf_stub_returns_through_the_link_register(void **state) {
    interrupt_callee(*state, PLACE(new_stub("StubRoutines"), 0xd65f03c0 /* ret */), 0);
    assert_string_equal(model_walk(*state), in_stub);
}

/* Since JDK 19, with -XX:UseBranchProtection. */
static void signed_return_addresses_are_stripped(void **state) {
    struct model *model = *state;
    ((uintptr_t *)model->top.sp)[FRAME_WORDS - 1] |= signature;
    model->top.pc |= signature;
    interrupt_callee(model,
                     PLACE(new_stub("StubRoutines"), 0xd503239f, /* autiaz */
                           0xd65f03c0 /* ret */),
                     0);
    assert_string_equal(model_walk(model), in_stub);

    model_push_interpreted(model, &leaf, 0);
    model_call_out(model);
    assert_string_equal(model_walk(model), "[root];App.main:0_0;App.work:0_j;Lib.leaf:0_0");
}

static void a_computed_jump_into_an_unrolled_loop_is_followed(void **state) {
    struct model *model = *state;
    uintptr_t pc = PLACE(new_stub("StubRoutines"), 0x100000a9, /* adr x9, .+20 */
                         0xcb080529,                           /* sub x9, x9, x8, lsl #1 */
                         0xd61f0120,                           /* br x9 */
                         0xa93e0401,                           /* stp x1, x1, [x0, #-32] */
                         0xa93f0401,                           /* stp x1, x1, [x0, #-16] */
                         0xa8c17bfd,                           /* ldp x29, x30, [sp], #16 */
                         0xd65f03c0 /* ret */);
    interrupt_callee(model, pc, 2);
    memcpy((uintptr_t *)model->top.sp - 2, (uintptr_t[]){model->top.fp, model->top.pc}, 2 * WORD);
    set(model, SCRATCH, 2);
    assert_string_equal(model_walk(model), in_stub);
}

/* In a recursion, taking the jump for a switch within the frame would skip a frame unnoticed. */
static void a_far_jump_without_a_frame_is_no_switch(void **state) {
    struct model *model = *state;
    uintptr_t pc = PLACE((uintptr_t)compiled->code + CODE_AT, 0x90000808, /* adrp x8, .+0x100000 */
                         0x91010108,                                      /* add x8, x8, #64 */
                         0xd61f0100 /* br x8 */);
    model_push_compiled(model, compiled);
    interrupt_callee(model, pc, 0);
    assert_string_equal(model_walk(model),
                        "[root];App.main:0_0;App.work:0_j;App.work:0_j;App.work:0_j");
}

static void a_switch_stays_within_its_frame(void **state) {
    struct model *model = *state;
    uintptr_t pc =
        PLACE((uintptr_t)compiled->code + CODE_AT, 0xf86a7928, /* ldr x8, [x9, x10, lsl #3] */
              0xd61f0100 /* br x8 */);
    interrupt_callee(model, pc, 0);
    assert_string_equal(model_walk(model), in_caller);
}

/* C1's slow path for leaving a monitor. */
static void a_jump_that_sets_the_link_register_is_a_call(void **state) {
    uintptr_t pc = PLACE((uintptr_t)compiled->code + CODE_AT, 0x10ffff9e, /* adr x30, .-16 */
                         0x14040000 /* b .+0x100000 */);
    interrupt_callee(*state, pc, 0);
    assert_string_equal(model_walk(*state), in_caller);
}

static void an_adapter_passes_the_callers_sp_in_x13_or_x19(void **state) {
    struct model *model = *state;
    const struct hotspot_conventions *conventions = &model->cpu->hotspot;
    uintptr_t pc = PLACE(new_stub("I2C/C2I adapters"), 0xf9401d88, /* ldr x8, [x12, #56] */
                         0xd61f0100 /* br x8 */);
    const unsigned registers[][2] = {{conventions->sender_sp_register, 13},
                                     {conventions->sender_sp_register_loom, 19}};
    for (size_t i = 0; i < COUNT_OF(registers); i++) {
        model->vm.interpreter.sender_sp_register = registers[i][0];
        interrupt_callee(model, pc, 4);
        set(model, registers[i][1], model->top.sp);
        assert_string_equal(model_walk(model), in_stub);
    }
}

static void an_adapter_whose_inline_cache_misses_passes_no_sp(void **state) {
    struct model *model = *state;
    interrupt_callee(model,
                     PLACE(new_stub("I2C/C2I adapters"), 0x90000808, /* adrp x8, .+0x100000 */
                           0xd61f0100 /* br x8 */),
                     0);
    set(model, 13, model->top.sp + FRAME_WORDS * WORD);
    assert_string_equal(model_walk(model), in_stub);
}

/* The fp points at the new frame before its sender sp is stored; an earlier call's is there. */
static void a_half_filled_interpreted_frame_is_not_read(void **state) {
    struct model *model = *state;
    uintptr_t sender_sp = model->top.sp;
    model_push_interpreted(model, &leaf, 0);
    ((uintptr_t *)model->top.fp)[SLOT_SENDER_SP] = sender_sp + FRAME_WORDS * WORD;
    uintptr_t pc = PLACE(interpreter, 0xa90437ff, /* stp xzr, x13, [sp, #64] */
                         0xd10083ff,              /* sub sp, sp, #32 */
                         0xd61f0120 /* br x9 */);
    struct position at = {pc, slot_address(model->top.fp, -10), model->top.fp};
    registers_of_position(model->cpu, at, &model->registers);
    set(model, 13, sender_sp);
    assert_string_equal(model_walk(model), "[root];App.main:0_0;App.work:0_j;Lib.leaf:0_0");
}

/* The interpreter's entries for Math.sin and the like. */
static void a_frameless_entry_keeps_its_return_address_in_x19(void **state) {
    struct model *model = *state;
    struct position caller = model->top;
    model->top.pc = PLACE(interpreter, 0xd63f0100, /* blr x8 */
                          0xaa1303fe,              /* mov x30, x19 */
                          0xd65f03c0 /* ret */) +
                    4;
    interrupt_callee(model,
                     PLACE(new_stub("StubRoutines"), 0xf84107f3, /* ldr x19, [sp], #16 */
                           0xd65f03c0 /* ret */),
                     2);
    ((uintptr_t *)caller.sp)[-2] = caller.pc;
    assert_string_equal(model_walk(model), in_stub);
}

/* The kernel puts the interrupted fp and lr right below the sp, where the popped ones were. */
static void the_exception_blob_names_its_caller_in_x3(void **state) {
    struct model *model = *state;
    uintptr_t after_call = PLACE(new_stub("ExceptionBlob"), 0xd63f0100, /* blr x8 */
                                 0xa8c10ffd,                            /* ldp x29, x3, [sp], #16 */
                                 0xd61f0000 /* br x0 */) +
                           4;
    interrupt_callee(model, after_call + 4, 0);
    set(model, 3, model->top.pc);
    set(model, AARCH64_LR, after_call);
    ((uintptr_t *)model->top.sp)[-1] = after_call;
    assert_string_equal(model_walk(model), in_stub);
}

/* A call pushes nothing, so C2's stubs push the return address themselves. */
static void an_anchor_without_a_pc_has_it_below_its_sp(void **state) {
    struct model *model = *state;
    ((uintptr_t *)model->top.sp)[-1] = model->top.pc;
    model->top.pc = 0;
    model_call_out(model);
    assert_string_equal(model_walk(model), in_caller);
}

static void the_bytecode_pointer_is_7_words_down_in_jdk_8_and_9_later(void **state) {
    struct model *model = *state;
    model->request.wants_lines = true;
    model_clear_stack(model);
    model_push_interpreted(model, &main_method, 0);
    ((uintptr_t *)model->top.fp)[-9] = (uintptr_t)main_method.bytecode;
    ((uintptr_t *)model->top.fp)[-7] = (uintptr_t)main_method.bytecode + 4;
    model_call_out(model);
    assert_string_equal(model_walk(model), "[root];App.main:10_0");
    model->vm.interpreter.bytecode_slot = model->cpu->hotspot.bytecode_slot_without_mirror;
    assert_string_equal(model_walk(model), "[root];App.main:11_0");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_leaf_stub_returns_through_the_link_register),
        TEST(signed_return_addresses_are_stripped),
        TEST(a_computed_jump_into_an_unrolled_loop_is_followed),
        TEST(a_far_jump_without_a_frame_is_no_switch),
        TEST(a_switch_stays_within_its_frame),
        TEST(a_jump_that_sets_the_link_register_is_a_call),
        TEST(an_adapter_passes_the_callers_sp_in_x13_or_x19),
        TEST(an_adapter_whose_inline_cache_misses_passes_no_sp),
        TEST(a_half_filled_interpreted_frame_is_not_read),
        TEST(a_frameless_entry_keeps_its_return_address_in_x19),
        TEST(the_exception_blob_names_its_caller_in_x3),
        TEST(an_anchor_without_a_pc_has_it_below_its_sp),
        TEST(the_bytecode_pointer_is_7_words_down_in_jdk_8_and_9_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
