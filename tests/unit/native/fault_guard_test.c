/* Each test runs in a child, because a process has only so many layers. */
#include "agent/base/fault_guard.h"
#include "agent/base/notices.h"
#include "support/peek.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : _exit(__LINE__))

enum {
    PAGE = 1 << 16 /* a multiple of any page size */
};

static volatile char *page;
static volatile int jvm_faults, newcomer_faults;
static struct sigaction saved;

static void jvm_handler(int signal, siginfo_t *info, void *ucontext) {
    (void)signal, (void)info, (void)ucontext;
    jvm_faults++;
    mprotect((void *)page, PAGE, PROT_READ);
}

static void chaining_handler(int signal, siginfo_t *info, void *ucontext) {
    newcomer_faults++;
    saved.sa_sigaction(signal, info, ucontext);
}

static void install(fault_handler *handler) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO},
              &saved);
}

/* Our bad read reaches nobody else. The application's fault reaches the JVM, once. */
static void check_faults(int newcomer_sees) {
    jvm_faults = newcomer_faults = 0;
    mprotect((void *)page, PAGE, PROT_NONE);
    REQUIRE(peek64((uintptr_t)page) == 0 && jvm_faults == 0 && newcomer_faults == 0);
    REQUIRE(*page == 0 && jvm_faults == 1 && newcomer_faults == newcomer_sees);
}

static void count_notice(void *count, const char *key, const char *text) {
    *(int *)count += strcmp(key, "slow_reads") == 0 && strstr(text, "SIGSEGV");
}

static int count_notices(void) {
    int count = 0;
    notices_visit(0, count_notice, &count);
    return count;
}

static int status_of(void (*scenario)(void)) {
    int status;
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        install(jvm_handler);
        fault_guard_install();
        scenario();
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

static void come_and_go(void) {
    install(chaining_handler);
    fault_guard_check();
    REQUIRE(peek_is_guarded && count_notices() == 0);
    check_faults(1);
    sigaction(SIGSEGV, &saved, NULL);
    fault_guard_check();
    REQUIRE(peek_is_guarded);
    check_faults(0);
}

static void a_later_handler_costs_nothing_and_can_leave(void **state) {
    (void)state;
    assert_int_equal(status_of(come_and_go), 0);
}

/* Each layer that displaced the newcomer calls it once. */
static void insist(void) {
    for (int layer = 1; layer < FAULT_LAYERS; layer++) {
        install(chaining_handler);
        fault_guard_check();
        REQUIRE(peek_is_guarded);
        check_faults(layer);
    }
    install(chaining_handler);
    fault_guard_check();
    REQUIRE(!peek_is_guarded && count_notices() == 1);
    check_faults(FAULT_LAYERS);
}

static void one_that_insists_on_being_first_wins_without_a_loop(void **state) {
    (void)state;
    assert_int_equal(status_of(insist), 0);
}

static void crash(void) {
    (void)signal(SIGSEGV, SIG_DFL);
    fault_guard_check();
    REQUIRE(peek_is_guarded && peek64((uintptr_t)page) == 0);
    REQUIRE(*page == 1);
}

static void a_fault_that_nobody_handles_still_kills(void **state) {
    (void)state;
    assert_int_equal(status_of(crash), -SIGSEGV);
}

static void unguarded_reads_are_reused_within_a_walk_only(void **state) {
    (void)state;
    static volatile uint64_t word = 1;
    struct peek_copies *outer = peek_begin_reuse();
    assert_int_equal(peek64((uintptr_t)&word), 1);
    word = 2;
    assert_int_equal(peek64((uintptr_t)&word), 1);
    assert_int_equal(peek64(word), 0);

    struct peek_copies *inner = peek_begin_reuse();
    assert_int_equal(peek64((uintptr_t)&word), 2);
    peek_end_reuse(inner);
    word = 3;
    peek_stop_reuse();
    assert_int_equal(peek64((uintptr_t)&word), 3);
    peek_end_reuse(outer);
    word = 4;
    assert_int_equal(peek64((uintptr_t)&word), 4);
}

static void a_growing_range_is_trusted_only_as_far_as_it_is_readable(void **state) {
    (void)state;
    char *range = mmap(NULL, 9 * (size_t)PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t size = PAGE; size < 9 * (size_t)PAGE; size *= 2) {
        assert_int_equal(mprotect(range, size, PROT_READ | PROT_WRITE), 0);
        peek_trust_growing_range((uintptr_t)range, 9 * (size_t)PAGE);
        struct peek_copies *copies = peek_begin_reuse();
        /* A copy would miss the change. */
        assert_int_equal(peek8((uintptr_t)range + size - 1), 0);
        range[size - 1] = 7;
        assert_int_equal(peek8((uintptr_t)range + size - 1), 7);
        assert_int_equal(peek64((uintptr_t)range + size - 4), 0);
        peek_end_reuse(copies);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_later_handler_costs_nothing_and_can_leave),
        cmocka_unit_test(one_that_insists_on_being_first_wins_without_a_loop),
        cmocka_unit_test(a_fault_that_nobody_handles_still_kills),
        cmocka_unit_test(unguarded_reads_are_reused_within_a_walk_only),
        cmocka_unit_test(a_growing_range_is_trusted_only_as_far_as_it_is_readable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
