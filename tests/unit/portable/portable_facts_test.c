#include "agent/jvm/openj9/off_limits.h"
#include "agent/jvm/openj9/openj9.h"
#include "agent/jvm/openj9/signal_stack.h"
#include "agent/jvm/portable/splice.h"
#include "agent/jvm/portable/validation.h"
#include "support/error.h"
#include "support/thread_id.h"
#include "tests/unit/unit.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>

static void jni_names_follow_the_specification(void **state) {
    (void)state;
    const struct java_method method = {"p/A$B", "do_\xc3\xa9", "([ILq/C;)V", "", false};
    assert_true(jni_name_matches("Java_p_A_00024B_do_1_000e9", &method));
    assert_true(jni_name_matches("Java_p_A_00024B_do_1_000e9.cold", &method));
    assert_true(jni_name_matches("Java_p_A_00024B_do_1_000e9___3ILq_C_2", &method));
    assert_false(jni_name_matches("Java_p_A_00024B_do_1_000e9__I", &method));
    assert_false(jni_name_matches("Java_p_A_00024B_do_1_000e90", &method));
    assert_false(jni_name_matches("Java_p_A_00024B_do", &method));
    assert_false(jni_name_matches("", &method));
}

static void releases_that_can_hang_are_known(void **state) {
    (void)state;
    assert_int_equal(openj9_release("Eclipse OpenJ9 VM 21.0.12+8-openj9-0.60.0"), 60);
    assert_int_equal(openj9_release("Eclipse OpenJ9 VM master-396c827fb3"), 0);
    static const int hanging[] = {0, 44, 50};
    static const int sound[] = {51, 60, 61};
    for (size_t i = 0; i < COUNT_OF(hanging); i++)
        assert_non_null(openj9_async_hazard(hanging[i]));
    for (size_t i = 0; i < COUNT_OF(sound); i++)
        assert_null(openj9_async_hazard(sound[i]));
}

static void the_asynchronous_walker_is_not_called_where_a_monitor_may_be_held(void **state) {
    (void)state;
    assert_true(off_limits_find());
    assert_true(is_off_limits((uintptr_t)dlsym(RTLD_DEFAULT, "pthread_mutex_unlock")));
    assert_true(is_off_limits((uintptr_t)dlsym(RTLD_DEFAULT, "malloc")));
    assert_true(is_off_limits((uintptr_t)off_limits_find));
    assert_int_equal(code_owner_of("libj9jit29.so"), CODE_OF_JVM);
    assert_int_equal(code_owner_of("libj9thr29.so"), CODE_OF_JVM);

    assert_false(is_off_limits((uintptr_t)dlsym(RTLD_DEFAULT, "_cmocka_run_group_tests")));
    void *generated = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_false(is_off_limits((uintptr_t)generated));
    munmap(generated, 1);
}

static void the_asynchronous_walker_is_called_only_from_a_java_stack(void **state) {
    (void)state;
    enum {
        ENV = 0x14200,
        JAVA_SP = 0x38000
    };
    const stack_t alternate = {.ss_sp = (void *)0x100000, .ss_size = 0x20000};
    struct thread thread = {.tid = getpid() + 1, .vm_thread = ENV};
    uintptr_t top = (uintptr_t)current_thread_pointer();
    assert_true(was_in_compiled_java(&thread, ENV, JAVA_SP, &alternate));
    assert_false(was_in_compiled_java(&thread, ENV + 8, JAVA_SP, &alternate));
    assert_false(was_in_compiled_java(&thread, ENV, 0x110000, &alternate));
    assert_false(was_in_compiled_java(&thread, ENV, top - 4096, &alternate));
    assert_true(was_in_compiled_java(&thread, ENV, top + 4096, &alternate));
    thread.tid = getpid();
    assert_false(was_in_compiled_java(&thread, ENV, top + 4096, &alternate));

    thread.stack_low = 0x200000;
    thread.stack_high = 0x240000;
    assert_false(was_in_compiled_java(&thread, ENV, 0x230000, &alternate));
    assert_true(was_in_compiled_java(&thread, ENV, top - 4096, &alternate));
    thread.vm_thread = 0;
    assert_false(was_in_compiled_java(&thread, 0, JAVA_SP, &alternate));
}

static bool note_call(struct caller_history *history, pid_t tid, size_t caller) {
    static char methods[3];
    const struct raw_frame frames[] = {{.method = (jmethodID)&methods[0]},
                                       {.method = (jmethodID)&methods[caller]}};
    return caller_history_note(history, tid, (struct raw_stack){frames, 2, WALK_ROOT}, false);
}

static void callers_are_doubted_while_they_keep_changing(void **state) {
    (void)state;
    static struct caller_history history;
    assert_false(note_call(&history, 1, 1));
    assert_false(note_call(&history, 2, 2));
    assert_true(note_call(&history, 1, 2));
    assert_false(note_call(&history, 1, 2));
    assert_true(note_call(&history, 1, 1));
    assert_true(note_call(&history, 1, 1));
    for (int i = 0; i < 8; i++)
        note_call(&history, 1, 1);
    assert_false(note_call(&history, 1, 1));
}

static volatile bool was_roomy;

static void on_signal(int signal, siginfo_t *info, void *ucontext) {
    (void)signal, (void)info;
    was_roomy = signal_stack_is_roomy(ucontext);
    signal_stack_install_on_return(ucontext, current_thread_id());
}

/* Returns the stack that the last signal ran on, or NULL. */
static void *take_signal(void *is_announced) {
    if (is_announced)
        signal_stack_install();
    else
        (void)raise(SIGUSR1);
    (void)raise(SIGUSR1);
    stack_t stack;
    return was_roomy && sigaltstack(NULL, &stack) == 0 ? stack.ss_sp : NULL;
}

static void *stack_of_ended_thread(bool is_announced) {
    const struct sigaction action = {.sa_sigaction = on_signal,
                                     .sa_flags = SA_SIGINFO | SA_ONSTACK};
    assert_int_equal(sigaction(SIGUSR1, &action, NULL), 0);
    pthread_t thread;
    void *stack;
    assert_int_equal(pthread_create(&thread, NULL, take_signal, is_announced ? &thread : NULL), 0);
    assert_int_equal(pthread_join(thread, &stack), 0);
    assert_non_null(stack);
    return stack;
}

static bool is_mapped(void *page) {
    return msync(page, 1, MS_ASYNC) == 0;
}

static bool is_never_listed(pid_t tid) {
    (void)tid;
    return false;
}

static void signal_stacks_end_with_their_threads(void **state) {
    (void)state;
#ifdef __SANITIZE_ADDRESS__
    skip(); /* it gives each thread a signal stack of its own */
#elif defined(UNDER_QEMU) && UINTPTR_MAX == UINT32_MAX
    skip(); /* it keeps the whole address space mapped */
#endif
    assert_false(is_mapped(stack_of_ended_thread(true)));

    void *stack = stack_of_ended_thread(false);
    assert_true(is_mapped(stack));
    /* The kernel still knows a thread for a moment after it has been joined. */
    for (int attempt = 0; attempt < 5000 && is_mapped(stack); attempt++) {
        usleep(1000);
        signal_stack_sweep(is_never_listed);
    }
    assert_false(is_mapped(stack));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jni_names_follow_the_specification),
        cmocka_unit_test(releases_that_can_hang_are_known),
        cmocka_unit_test(the_asynchronous_walker_is_not_called_where_a_monitor_may_be_held),
        cmocka_unit_test(the_asynchronous_walker_is_called_only_from_a_java_stack),
        cmocka_unit_test(callers_are_doubted_while_they_keep_changing),
        cmocka_unit_test(signal_stacks_end_with_their_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
