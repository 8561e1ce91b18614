/* The general tier's way out of a fault in the JVM's walker, or in a copy. */
#include "agent/base/fault_guard.h"
#include "support/peek.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>

static volatile int finished_reads, passed_faults;
static void *forbidden;

static void read_byte(void *address) {
    finished_reads += 1 + *(volatile char *)address;
}

static void call_in_handler(int signal) {
    (void)signal;
    char zero = 0;
    finished_reads += 10 * peek_call(read_byte, &zero);
    for (int i = 0; i < 2; i++)
        finished_reads += 100 * peek_call(read_byte, forbidden);
}

static void fault_after_inner_calls(void *address) {
    assert_int_equal(raise(SIGUSR1), 0);
    read_byte(address);
}

static void allow_read(int signal) {
    (void)signal;
    passed_faults++;
    mprotect(forbidden, 1, PROT_READ);
}

static void only_faults_in_the_call_are_taken(void **state) {
    (void)state;
#ifdef __sparc__
    skip(); /* it has no guard */
#endif
    forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = allow_read}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = call_in_handler}, NULL);
    fault_guard_install();
    for (int i = 0; i < 300; i++)
        assert_int_equal(raise(SIGUSR1), 0);
    assert_int_equal(finished_reads, 300 * 11);
    assert_false(peek_call(fault_after_inner_calls, forbidden));
    assert_int_equal(finished_reads, 301 * 11);
    assert_int_equal(passed_faults, 0);
    read_byte(forbidden);
    assert_int_equal(passed_faults, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_faults_in_the_call_are_taken)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
