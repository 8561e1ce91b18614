/* Interrupts real code and walks it to the thread's root: at every instruction on x86-64, and
 * wherever a timer lands on AArch64. */
#include "arch/host.h"
#include "support/clock.h"
#include "tests/unit/native/specimens.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/time.h>

static struct modules *modules;
static struct stack_memory stack;
static long (*volatile workload)(long);
static volatile bool is_running;

static volatile struct tally {
    size_t whole, waiting_for_rows, broken, through_signal_frame;
    uintptr_t broken_at;
} tally;

static void count_walk(struct registers registers) {
    const struct cpu *cpu = host_cpu();
    const struct registers *leaf = &registers;
    struct position at = {registers.pc, registers.value[cpu->sp], registers.value[cpu->fp]};
    enum walk_end end = WALK_CONTINUES;
    while (end == WALK_CONTINUES) {
        struct native_site site;
        enum native_lookup lookup = modules_lookup(modules, at.pc - !leaf, &site);
        if (lookup == NATIVE_NOT_COMPILED) {
            tally.waiting_for_rows++;
            return;
        }
        if (lookup != NATIVE_FOUND) {
            end = ends_back_chain(cpu, &stack, at.sp) ? WALK_ROOT : WALK_NO_UNWIND_INFO;
            break;
        }
        if (unwind_signal_frame(cpu, &site.rule, &stack, &at, &registers)) {
            leaf = &registers;
            at = (struct position){leaf->pc, leaf->value[cpu->sp], leaf->value[cpu->fp]};
            tally.through_signal_frame++;
            continue;
        }
#ifdef __i386__
        /* While it realigns the stack, a function calls for its own address with its base in ecx.
         */
        if (!leaf && site.rule.base_register == 1)
            return;
#endif
        end = unwind_step(cpu, &site.rule, &stack, leaf, &at);
        leaf = NULL;
    }
    tally.whole += end == WALK_ROOT;
    tally.broken += end != WALK_ROOT;
    if (end != WALK_ROOT)
        tally.broken_at = at.pc;
}

static void walk_interrupted(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    struct registers registers;
    host_registers_from_context(context, &registers);
    if (is_running)
        count_walk(registers);
}

static void handle(int signal, void (*handler)(int, siginfo_t *, void *)) {
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(signal, &action, NULL);
}

#if defined(__x86_64__)
/* The flags return with the handler, so each signal turns single-stepping on or off. */
static void toggle_trap_flag(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] ^= 0x100;
}

static void interrupt_workload(void) {
    handle(SIGTRAP, walk_interrupted);
    handle(SIGUSR1, toggle_trap_flag);
    raise(SIGUSR1);
    is_running = true;
    workload(40);
    is_running = false;
    raise(SIGUSR1);
}
#else
static void interrupt_workload(void) {
    handle(SIGALRM, walk_interrupted);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    is_running = true;
    while (tally.whole + tally.broken < 500 && tally.waiting_for_rows == 0)
        workload(40);
    is_running = false;
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
}
#endif

static void repeat_until_rows_are_ready(void (*run)(void)) {
    skip_on_musl();
    skip_on_armhf();
    do {
        modules_update(modules);
        tally = (struct tally){0};
        run();
    } while (tally.waiting_for_rows > 0);
}

static void assert_all_whole(size_t least) {
    if (tally.broken > 0)
        fail_msg("%zu walks broke, the last at %s", tally.broken,
                 name_at(modules, tally.broken_at));
    assert_true(tally.whole >= least);
}

static int set_up(void **state) {
    if (specimens_set_up(state) != 0 || !find_own_stack(&stack))
        return -1;
    modules = *state;
    return 0;
}

static void walk_specimen(const char *built) {
    void *library = specimen_load(built);
    workload = (long (*)(long))specimen_symbol(library, "specimen_run");
    workload(40);
    repeat_until_rows_are_ready(interrupt_workload);
    assert_all_whole(100);
    dlclose(library);
}

static void every_shape_of_frame(void **state) {
    (void)state;
    walk_specimen("libplain.so");
}

static void with_branch_protection(void **state) {
    (void)state;
    walk_specimen("libhardened.so");
}

static void plt_without_unwind_information(void **state) {
    (void)state;
    /* On AArch64 every PLT is such. */
    walk_specimen(host_cpu() == &cpu_x86_64 ? "libbare_plt.so" : "libanonymous.so");
}

static long read_clock(long unused) {
    return unused + (long)clock_now(CLOCK_THREAD_CPUTIME_ID);
}

static void the_vdso(void **state) {
    (void)state;
    if (getauxval(AT_SYSINFO_EHDR) == 0)
        skip();
    workload = read_clock;
    workload(0);
    repeat_until_rows_are_ready(interrupt_workload);
    assert_all_whole(20);
}

static void walk_from_here(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info, (void)context;
    struct registers registers;
    host_registers_here(&registers);
    count_walk(registers);
    is_running = false;
}

#if defined(__aarch64__)
/* An emulator may have no vDSO, and keep its trampoline outside any module. This is Linux's. */
__attribute__((visibility("hidden"))) void signal_return(void);
__asm__(".pushsection .text\n.balign 16\nnop\nsignal_return: mov x8, #139\nsvc #0\nnop\n"
        ".popsection");
#endif

static void raise_signal(void) {
    struct sigaction action = {.sa_sigaction = walk_from_here, .sa_flags = SA_SIGINFO};
#if defined(__aarch64__)
    if (getauxval(AT_SYSINFO_EHDR) == 0) {
        action.sa_flags |= 0x04000000; /* SA_RESTORER */
        action.sa_restorer = signal_return;
    }
#endif
    sigaction(SIGUSR2, &action, NULL);
    raise(SIGUSR2);
}

static void through_a_signal_handler(void **state) {
    (void)state;
    if (IN_GENERAL_TIER) /* the kernel's frame is not known there */
        skip();
    repeat_until_rows_are_ready(raise_signal);
    assert_all_whole(1);
    assert_int_equal(tally.through_signal_frame, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_shape_of_frame, set_up, specimens_tear_down),
        cmocka_unit_test_setup_teardown(with_branch_protection, set_up, specimens_tear_down),
        cmocka_unit_test_setup_teardown(plt_without_unwind_information, set_up,
                                        specimens_tear_down),
        cmocka_unit_test_setup_teardown(the_vdso, set_up, specimens_tear_down),
        cmocka_unit_test_setup_teardown(through_a_signal_handler, set_up, specimens_tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
