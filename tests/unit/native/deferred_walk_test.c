/* Walks of code whose rows are not compiled yet. This program stands in for the JVM. */
#include "arch/host.h"
#include "walker/core/trace_format.h"
#include "walker/hotspot/layout.h"
#include "walker/walker.h"

#include <pthread.h>
#include <stdlib.h>

#include "tests/unit/native/specimens.h"
#include "walker/dwarf/piece.h"

/* Keeps the rows of what follows from being compiled along with those of what came before. */
#define NEXT_PIECE() __asm__ volatile(".rept %c0\nnop\n.endr" : : "i"(PIECE_SIZE))

enum {
    LARGE_FRAME = 20000
};

static struct {
    struct modules *modules;
    struct hotspot vm;
    struct walker *walker;
    struct trace_reader *reader;
    struct stack_memory stack;
    struct buffer trace;
    struct buffer names;
} rig;

static int set_up(void **state) {
    if (specimens_set_up(state) != 0 || !find_own_stack(&rig.stack))
        return -1;
    rig.modules = *state;
    rig.vm = (struct hotspot){.cpu = host_cpu(), .jvm_address = (uintptr_t)&rig};
    rig.walker = walker_new(host_cpu(), rig.modules, &rig.vm);
    rig.reader = trace_reader_new(host_cpu(), rig.modules);
    return rig.walker && rig.reader ? 0 : -1;
}

static int tear_down(void **state) {
    walker_free(rig.walker);
    trace_reader_free(rig.reader);
    buffer_free(&rig.trace);
    buffer_free(&rig.names);
    return specimens_tear_down(state);
}

__attribute__((always_inline)) static inline void walk_from_here(void) {
    struct registers registers;
    host_registers_here(&registers);
    struct walk_request request = {.registers = &registers, .stack = rig.stack, .max_depth = 100};
    struct trace trace;
    walker_walk(rig.walker, &request, &trace);
    buffer_truncate(&rig.trace, 0);
    for (size_t i = 0; i < COUNT_OF(trace.pieces); i++)
        buffer_append(&rig.trace, trace.pieces[i].bytes, trace.pieces[i].size);
    walker_trace_delivered(rig.walker);
}

__attribute__((noinline)) static void first_leaf(void) {
    walk_from_here();
}

__attribute__((noinline)) static void second_leaf(void) {
    NEXT_PIECE();
    walk_from_here();
    NEXT_PIECE();
}

__attribute__((noinline)) static void middle(void (*volatile leaf)(void)) {
    leaf();
    __asm__ volatile("");
}

__attribute__((noinline)) static void large(void (*volatile leaf)(void)) {
    char room[LARGE_FRAME];
    middle(leaf);
    __asm__ volatile("" : : "r"(room) : "memory");
}

/* The reason, and then the first three frames. */
static const char *read_trace(void) {
    struct stack stack;
    trace_reader_read(rig.reader, rig.trace.data, rig.trace.size, &stack);
    buffer_truncate(&rig.names, 0);
    buffer_append_text(&rig.names, walk_end_name(stack.end));
    for (uint32_t i = 0; i < smaller(stack.depth, 3); i++) {
        const char *name = name_of(rig.modules, stack.frames[i]->native);
        buffer_printf(&rig.names, " %.*s", (int)strcspn(name, "."), name);
    }
    return rig.names.data;
}

static void a_walk_is_the_same_with_and_without_rows(void **state) {
    skip_on_musl();
    (void)state;
    large(first_leaf);
    assert_true(rig.trace.size > LARGE_FRAME);
    assert_string_equal(read_trace(), "root first_leaf middle large");
    large(first_leaf);
    assert_true(rig.trace.size < LARGE_FRAME / 10);
    assert_string_equal(read_trace(), "root first_leaf middle large");
}

static void walk_with_rows_for_all_but_the_leaf(void) {
    if (host_cpu()->lr != NO_REGISTER)
        skip();
    large(first_leaf);
    read_trace();
    large(second_leaf);
}

static void a_missing_rule_in_the_jvm_costs_only_its_own_frame(void **state) {
    skip_on_musl();
    (void)state;
    walk_with_rows_for_all_but_the_leaf();
    assert_true(rig.trace.size < LARGE_FRAME / 10);
    assert_string_equal(read_trace(), "root second_leaf middle large");
}

static void callers_that_the_slice_does_not_lead_to_are_left_out(void **state) {
    (void)state;
    walk_with_rows_for_all_but_the_leaf();
    struct trace_header header;
    struct slice_header slice;
    memcpy(&header, rig.trace.data, sizeof header);
    assert_true(header.slices_size > 0);
    char *place = rig.trace.data + rig.trace.size - header.slices_size;
    memcpy(&slice, place, sizeof slice);
    slice.resumed_at.pc++;
    memcpy(place, &slice, sizeof slice);
    assert_string_equal(read_trace(), "bad_stack second_leaf");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_walk_is_the_same_with_and_without_rows),
        TEST(a_missing_rule_in_the_jvm_costs_only_its_own_frame),
        TEST(callers_that_the_slice_does_not_lead_to_are_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
