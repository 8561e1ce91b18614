/* The walker on hand-built stacks, for both CPUs. */
#include "tests/unit/walker/model_vm.h"
#include "walker/hotspot/frames.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/unit.h"

static struct model_method main_method, outer, inner, leaf;

static void on_fault(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    if (!peek_recover(context))
        abort();
}

/* A fault that is not in a guarded read ends the program. */
static void guard_reads(void) {
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    assert_int_equal(sigaction(SIGSEGV, &action, NULL), 0);
    assert_int_equal(sigaction(SIGBUS, &action, NULL), 0);
    peek_is_guarded = true;
}

static int set_up(void **state) {
    peek_is_guarded = false;
    *state = model_new(*state);
    model_method(&main_method, "App", "main", 10);
    model_method(&outer, "App", "outer", 20);
    model_method(&inner, "App", "inner", 30);
    model_method(&leaf, "Lib", "leaf", 40);
    return 0;
}

static int tear_down(void **state) {
    model_free(*state);
    return 0;
}

static const char mixed[] = "[root];App.main:0_0;App.outer:0_j;App.inner:0_i;Lib.leaf:0_0";

static struct model_blob *build_mixed(struct model *model, struct model_blob *blob) {
    blob = blob ? blob : model_compile(6, 2, (struct model_method *[]){&outer, &inner});
    model_clear_stack(model);
    model_push_interpreted(model, &main_method, 0);
    model_push_compiled(model, blob);
    model_push_interpreted(model, &leaf, 5);
    model_call_out(model);
    return blob;
}

static void interpreted_compiled_and_inlined_frames_keep_their_order(void **state) {
    build_mixed(*state, NULL);
    assert_string_equal(model_walk(*state), mixed);
    assert_string_equal(model_walk(*state), mixed);
}

static void lines_come_from_each_frames_own_bytecode(void **state) {
    struct model *model = *state;
    build_mixed(model, NULL);
    assert_string_equal(model_walk(model), mixed);
    model->request.wants_lines = true;
    assert_string_equal(model_walk(model),
                        "[root];App.main:10_0;App.outer:21_j;App.inner:31_i;Lib.leaf:41_0");
}

static void a_deoptimised_frame_keeps_its_inlined_methods(void **state) {
    struct model *model = *state;
    struct model_blob *blob = model_compile(6, 2, (struct model_method *[]){&outer, &inner});
    model_push_interpreted(model, &main_method, 0);
    model_push_compiled(model, blob);
    model_deoptimize(model, blob);
    model_push_interpreted(model, &leaf, 0);
    model_call_out(model);
    assert_string_equal(model_walk(model), mixed);
}

/* As from JDK 26: the handler is entered at a jump, which leads back to its call. */
static void a_deoptimisation_handler_can_be_interrupted_before_its_entry(void **state) {
    static const uint8_t handler[] = {0xe8, 0, 0, 0, 0x10, 0xeb, 0xf9};
    const int call_size = 5;
    struct model *model = *state;
    struct model_blob *blob = model_compile(6, 2, (struct model_method *[]){&outer, &inner});
    blob->stubs_at -= call_size;
    model_push_interpreted(model, &main_method, 0);
    model_push_compiled(model, blob);
    model_deoptimize(model, blob);
    memcpy((void *)(model->top.pc - call_size), handler, sizeof handler);
    for (int step = 0; step < 2; step++, model->top.pc -= call_size) {
        registers_of_position(model->cpu, model->top, &model->registers);
        assert_string_equal(model_walk(model), "[root];App.main:0_0;App.outer:0_j;App.inner:0_i");
    }
}

static void a_method_that_takes_an_unloaded_ones_address_has_its_own_name(void **state) {
    build_mixed(*state, NULL);
    assert_string_equal(model_walk(*state), mixed);
    model_method(&leaf, "Lic", "leaf", 40);
    assert_non_null(strstr(model_walk(*state), ";Lic.leaf:"));
}

/* The first change of name shows that a permanent method is not looked at again. */
static void a_method_is_permanent_until_a_class_is_redefined(void **state) {
    struct model *model = *state;
    uint64_t redefinitions = 3;
    model->vm.method.redefinition_count = (uintptr_t)&redefinitions;
    build_mixed(model, NULL);
    assert_string_equal(model_walk(model), mixed);
    model_method(&leaf, "Lic", "leaf", 40);
    assert_string_equal(model_walk(model), mixed);

    redefinitions++;
    leaf.class_pool = &outer;
    assert_non_null(strstr(model_walk(model), ";Lic.leaf:"));
    /* The old version can be freed at any time. */
    model_method(&leaf, "Lid", "leaf", 40);
    assert_non_null(strstr(model_walk(model), ";Lid.leaf:"));
}

static void code_that_takes_a_flushed_methods_address_is_decoded_anew(void **state) {
    struct model_blob *blob = build_mixed(*state, NULL);
    assert_string_equal(model_walk(*state), mixed);
    *blob = *model_compile(10, 1, (struct model_method *[]){&inner});
    build_mixed(*state, blob);
    assert_string_equal(model_walk(*state), "[root];App.main:0_0;App.inner:0_j;Lib.leaf:0_0");
}

static void freed_code_is_not_taken_from_the_cache(void **state) {
    struct model_blob *blob = build_mixed(*state, NULL);
    assert_string_equal(model_walk(*state), mixed);
    blob->is_used = 0;
    assert_string_equal(model_walk(*state), "[unknown_code];Lib.leaf:0_0");
}

static void names_in_a_dropped_trace_are_sent_again(void **state) {
    struct model *model = *state;
    build_mixed(model, NULL);
    struct trace dropped;
    walker_walk(model->walker, &model->request, &dropped);
    assert_string_equal(model_walk(model), mixed);
}

static void a_stack_past_the_limit_says_so(void **state) {
    struct model *model = *state;
    build_mixed(model, NULL);
    model->request.max_depth = 3;
    assert_string_equal(model_walk(model), mixed);
    model->request.max_depth = 2;
    assert_string_equal(model_walk(model), "[truncated];App.outer:0_j;App.inner:0_i;Lib.leaf:0_0");
}

static void a_frame_pointer_that_leads_back_down_ends_the_walk(void **state) {
    struct model *model = *state;
    model_push_interpreted(model, &main_method, 0);
    model_push_interpreted(model, &leaf, 0);
    *(uintptr_t *)model->top.fp = model->top.fp;
    model_call_out(model);
    assert_string_equal(model_walk(model), "[bad_stack];Lib.leaf:0_0");
}

static void walk_many_methods(struct model *model, size_t most_memory) {
    build_mixed(model, NULL);
    guard_reads();
    for (unsigned i = 0; i < 2 * METHOD_LIMIT; i++) {
        char name[32], expected[40];
        snprintf(name, sizeof name, "Generated%u", i);
        snprintf(expected, sizeof expected, ";%s.leaf:", name);
        model_method(&leaf, name, "leaf", 1);
        const char *stack = model_walk(model);
        assert_non_null(strstr(stack, "[root];App.main:0_0;App.outer:0_j;App.inner:0_i;"));
        assert_non_null(strstr(stack, expected));
        walker_tend(model->walker);
        assert_in_range(trace_reader_memory(model->reader) + walker_memory(model->walker), 1,
                        most_memory);
    }
    assert_true(trace_reader_generation(model->reader) > 2);
}

static void memory_stays_bounded_however_many_methods_go_by(void **state) {
    walk_many_methods(*state, 6 << 20);
}

static void the_least_memory_loses_no_frame(void **state) {
    struct model *model = *state;
    walker_limit_memory(model->walker, LEAST_WALKER_MEMORY);
    walk_many_methods(model, LEAST_WALKER_MEMORY);
}

/* An instruction's offset, and how much of a 6-word frame exists when it is about to run. */
struct moment {
    unsigned offset, frame_words;
    bool has_saved_caller;
};

static void a_prologue_and_an_epilogue_can_be_interrupted_anywhere(void **state) {
    static const uint8_t x86_64[] = {0x55,                   /* push rbp */
                                     0x48, 0x83, 0xec, 0x20, /* sub rsp, 32 */
                                     0x31, 0xed,             /* xor ebp, ebp */
                                     0x48, 0x83, 0xc4, 0x20, /* add rsp, 32 */
                                     0x5d, 0xc3};            /* pop rbp; ret */
    static const struct moment x86_64_moments[] = {{0, 1, false}, {1, 2, true},  {5, 6, true},
                                                   {7, 6, true},  {11, 2, true}, {12, 1, false}};
    static const uint32_t aarch64[] = {0xd100c3ff,  /* sub sp, sp, #48 */
                                       0xa9027bfd,  /* stp x29, x30, [sp, #32] */
                                       0xaa1f03fd,  /* mov x29, xzr */
                                       0xa9427bfd,  /* ldp x29, x30, [sp, #32] */
                                       0x9100c3ff,  /* add sp, sp, #48 */
                                       0xd65f03c0}; /* ret */
    static const struct moment aarch64_moments[] = {{0, 0, false}, {4, 6, false}, {8, 6, true},
                                                    {12, 6, true}, {16, 6, true}, {20, 0, false}};
    struct model *model = *state;
    const struct cpu *cpu = model->cpu;
    bool has_lr = cpu->lr != NO_REGISTER;
    struct model_blob *blob = model_compile(6, 1, (struct model_method *[]){&leaf});
    memcpy(blob->code, has_lr ? (const void *)aarch64 : x86_64,
           has_lr ? sizeof aarch64 : sizeof x86_64);
    /* The second round is served by the cache. */
    for (size_t i = 0; i < 2 * COUNT_OF(x86_64_moments); i++) {
        struct moment moment =
            (has_lr ? aarch64_moments : x86_64_moments)[i % COUNT_OF(x86_64_moments)];
        model_clear_stack(model);
        model_push_interpreted(model, &main_method, 0);
        struct position caller = model->top;
        model_push_compiled(model, blob);
        if (!moment.has_saved_caller)
            memset((uintptr_t *)caller.sp - 2, 0, (has_lr ? 2 : 1) * sizeof(uintptr_t));
        bool fp_is_reused = moment.offset == (has_lr ? 12 : 7) || (!has_lr && moment.offset == 11);
        registers_of_position(cpu,
                              (struct position){(uintptr_t)blob->code + moment.offset,
                                                caller.sp - moment.frame_words * sizeof(uintptr_t),
                                                fp_is_reused ? 0 : caller.fp},
                              &model->registers);
        if (has_lr) {
            model->registers.value[cpu->lr] = caller.pc;
            model->registers.known |= UINT32_C(1) << cpu->lr;
        }
        assert_string_equal(model_walk(model), "[root];App.main:0_0;Lib.leaf:0_j");
    }
}

static void an_anchor_that_is_not_complete_yet_adds_no_frame(void **state) {
    static const uint8_t leave[] = {0x5d, 0xc3}; /* pop rbp; ret */
    struct model *model = *state;
    struct model_blob *caller = model_compile(6, 1, (struct model_method *[]){&outer});
    struct model_blob *stub = model_compile(2, 1, (struct model_method *[]){&leaf});
    stub->name = "stub";
    memcpy(stub->code, leave, sizeof leave);
    model_push_interpreted(model, &main_method, 0);
    model_push_compiled(model, caller);
    model_push_compiled(model, stub);
    model->top.pc = 0;
    model_call_out(model);
    ((uintptr_t *)model->top.sp)[-1] = model_return_address(caller);
    registers_of_position(model->cpu, (struct position){(uintptr_t)stub->code, model->top.sp, 0},
                          &model->registers);
    assert_string_equal(model_walk(model), "[root];App.main:0_0;App.outer:0_j;stub");
}

static uint64_t next_random(uint64_t *seed) {
    return hash_word(++*seed);
}

/* Wholly random words end a walk at once; words near true ones lead it further astray. */
static uintptr_t wild_word(struct model *model, const struct model_blob *blob, uint64_t *seed) {
    uint64_t random = next_random(seed);
    const uintptr_t near[] = {model->top.sp, model->top.pc, (uintptr_t)blob, (uintptr_t)&leaf, 0,
                              random};
    return near[next_random(seed) % COUNT_OF(near)] + (random >> 32) % 64 * (random % 2 ? 8 : 1);
}

static void wild_registers_and_stacks_always_end_with_a_reason(void **state) {
    struct model *model = *state;
    struct model_blob *blob = build_mixed(model, NULL);
    uint64_t seed = 1;
    unsigned ends[WALK_END_COUNT] = {0};
    for (int round = 0; round < 20000; round++) {
        build_mixed(model, blob);
        for (size_t i = 0; i < sizeof blob->code; i++)
            blob->code[i] = (uint8_t)next_random(&seed);
        for (int i = 0; i < 12; i++)
            ((uintptr_t *)model->top.sp)[next_random(&seed) % 64] = wild_word(model, blob, &seed);
        model->request.java_only = round % 2;
        /* The first rounds read through the kernel. */
        if (round == 200)
            guard_reads();
        model->request.wants_lines = true;
        if (round % 3 == 0) {
            model->registers.pc = wild_word(model, blob, &seed);
            model->registers.known = UINT32_MAX;
            for (size_t i = 0; i < REGISTER_COUNT; i++)
                model->registers.value[i] = wild_word(model, blob, &seed);
        }
        model_walk(model);
        assert_in_range(model->result.end, WALK_ROOT, WALK_END_COUNT - 1);
        ends[model->result.end]++;
    }
    assert_true(ends[WALK_ROOT] && ends[WALK_BAD_STACK] && ends[WALK_UNKNOWN_CODE] &&
                ends[WALK_BAD_METADATA]);
}

#define ON(cpu, test)                                                                              \
    { #test " on " #cpu, test, set_up, tear_down, (void *)&cpu_##cpu }
#define ON_BOTH(test) ON(x86_64, test), ON(aarch64, test)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(interpreted_compiled_and_inlined_frames_keep_their_order),
        ON_BOTH(lines_come_from_each_frames_own_bytecode),
        ON_BOTH(a_deoptimised_frame_keeps_its_inlined_methods),
        ON(x86_64, a_deoptimisation_handler_can_be_interrupted_before_its_entry),
        ON_BOTH(a_method_that_takes_an_unloaded_ones_address_has_its_own_name),
        ON_BOTH(a_method_is_permanent_until_a_class_is_redefined),
        ON_BOTH(code_that_takes_a_flushed_methods_address_is_decoded_anew),
        ON_BOTH(freed_code_is_not_taken_from_the_cache),
        ON_BOTH(names_in_a_dropped_trace_are_sent_again),
        ON_BOTH(a_stack_past_the_limit_says_so),
        ON_BOTH(a_frame_pointer_that_leads_back_down_ends_the_walk),
        ON(x86_64, memory_stays_bounded_however_many_methods_go_by),
        ON(x86_64, the_least_memory_loses_no_frame),
        ON_BOTH(a_prologue_and_an_epilogue_can_be_interrupted_anywhere),
        ON(x86_64, an_anchor_that_is_not_complete_yet_adds_no_frame),
        ON_BOTH(wild_registers_and_stacks_always_end_with_a_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
