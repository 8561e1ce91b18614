#include "arch/host.h"

#include <signal.h>

#include "tests/unit/unit.h"

static struct registers interrupted;

static void note_registers(int signal, siginfo_t *info, void *context) {
    (void)signal;
    (void)info;
    host_registers_from_context(context, &interrupted);
}

static void registers_here_are_the_callers(void **state) {
    (void)state;
    if (IN_GENERAL_TIER)
        skip(); /* no native walk starts there without a signal */
    const struct cpu *cpu = host_cpu();
    struct registers registers;
    host_registers_here(&registers);
    assert_true(cpu->ends_in_call((const uint8_t *)registers.pc));
    assert_in_range(registers.pc - (uintptr_t)registers_here_are_the_callers, 1, 512);
    assert_int_equal(registers.known, 1u << cpu->sp | 1u << cpu->fp);
    assert_int_equal(registers.value[cpu->fp], (uintptr_t)__builtin_frame_address(0));
    assert_in_range((uintptr_t)&registers - registers.value[cpu->sp], 0, 512);
    assert_int_equal(registers.value[cpu->sp] % 16, 0);
}

static void a_context_holds_the_interrupted_registers(void **state) {
    (void)state;
    const struct cpu *cpu = host_cpu();
    struct sigaction action = {.sa_sigaction = note_registers, .sa_flags = SA_SIGINFO};
    assert_int_equal(sigaction(SIGUSR1, &action, NULL), 0);
    assert_int_equal(raise(SIGUSR1), 0);
    assert_int_equal(interrupted.known & cpu->kept_across_calls, cpu->kept_across_calls);
    assert_in_range((uintptr_t)&action - interrupted.value[cpu->sp], 0, 4096);
    struct instruction instruction;
    assert_true(IN_GENERAL_TIER ||
                cpu->decode((const uint8_t *)interrupted.pc, interrupted.pc, &instruction));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(registers_here_are_the_callers),
        cmocka_unit_test(a_context_holds_the_interrupted_registers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
