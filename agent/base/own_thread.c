#include "agent/base/own_thread.h"

#include "agent/base/spare_signal.h"
#include "support/clock.h"
#include "support/thread_id.h"
#include "walker/core/follow.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORT_TURN (100 * MICROSECOND)

enum {
    /* Room for libunwind and the demangler, and for the static TLS that glibc takes from it. */
    STACK_SIZE = 1 << 20
};

struct launch {
    const char *name;
    void *(*run)(void *);
    void *argument;
};

static _Atomic int64_t time_of_ended_threads;

static void *run_listed(void *argument) {
    struct launch launch = *(struct launch *)argument;
    free(argument);
    thread_entry_call = (uintptr_t)__builtin_return_address(0);
    pthread_setname_np(pthread_self(), launch.name);

    size_t place = 0;
    for (pid_t vacant = 0; place < OWN_THREAD_LIMIT; place++, vacant = 0) {
        if (atomic_compare_exchange_strong(&own_thread_ids[place], &vacant, current_thread_id()))
            break;
    }
    void *result = launch.run(launch.argument);
    if (place < OWN_THREAD_LIMIT)
        own_thread_ids[place] = 0;
    time_of_ended_threads += clock_now(CLOCK_THREAD_CPUTIME_ID);
    return result;
}

/* Faults must be deliverable. So must the process-wide timer's signal, or the kernel would
 * interrupt one of the application's threads with it. */
static void choose_mask(sigset_t *mask) {
    static const int open[] = {SIGSEGV, SIGBUS,       SIGILL, SIGFPE,
                               SIGPROF, SPARE_SIGNAL, SIGPWR, SIGVTALRM};
    sigfillset(mask);
    for (size_t i = 0; i < COUNT_OF(open); i++)
        sigdelset(mask, open[i]);
}

static int create(pthread_t *thread, struct launch *launch) {
    pthread_attr_t attributes;
    int problem = pthread_attr_init(&attributes);
    if (problem)
        return problem;
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    problem = pthread_create(thread, &attributes, run_listed, launch);
    pthread_attr_destroy(&attributes);
    return problem == EINVAL ? pthread_create(thread, NULL, run_listed, launch) : problem;
}

int own_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument) {
    struct launch *launch = malloc(sizeof *launch);
    if (!launch)
        return ENOMEM;
    *launch = (struct launch){name, run, argument};

    sigset_t mask, saved;
    choose_mask(&mask);
    pthread_sigmask(SIG_SETMASK, &mask, &saved);
    int problem = create(thread, launch);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (problem)
        free(launch);
    return problem;
}

/* A system call filter might punish the request with death. */
void own_thread_ask_for_short_turns(void) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t turn, deadline, period;
    } attributes = {0};
    if (prctl(PR_GET_SECCOMP) != 0 ||
        syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.turn = SHORT_TURN;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

int64_t own_threads_cpu_time(void) {
    int64_t total = time_of_ended_threads;
    for (size_t i = 0; i < OWN_THREAD_LIMIT; i++) {
        pid_t tid = own_thread_ids[i];
        if (tid)
            total += clock_now(thread_cpu_clock(tid));
    }
    return total;
}
