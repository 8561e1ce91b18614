#include "agent/sources/wall/wall_answer.h"

#include "agent/capture/capture.h"
#include "agent/jvm/backend.h"
#include "agent/sources/source.h"
#include "arch/host_syscall.h"
#include "output/samples/sample_log.h"
#include "support/clock.h"

#include <sys/resource.h>
#include <unistd.h>

static enum thread_state state_of(const struct thread *thread, bool was_waiting) {
    const struct backend *backend = backend_in_use;
    if (!was_waiting)
        return THREAD_STATE_RUNNING;
    bool is_blocked = backend->awaits_monitor && backend->awaits_monitor(thread);
    return is_blocked ? THREAD_STATE_BLOCKED : THREAD_STATE_IN_SYSTEM_CALL;
}

/* -1 if the kernel does not say. */
static long count_own_sleeps(void) {
    struct rusage usage;
    return syscall(SYS_getrusage, RUSAGE_THREAD, &usage) == 0 ? usage.ru_nvcsw : -1;
}

HOT_CODE bool wall_answer(struct thread *thread, void *ucontext) {
    struct wall_exchange *wall = &thread->wall;
    /* A request that is left standing grows, and is sent again. */
    bool is_due = wall->request && !pacing_is_resting(&thread->pacing);
    int64_t weight = is_due ? atomic_exchange(&wall->request, 0) : 0;
    if (weight == 0)
        return false;
    uint32_t number = wall->question;
    long earlier_sleeps = wall->was_waiting ? wall->sleeps : -1;
    wall->was_waiting = host_was_waiting(ucontext);
    wall->sleeps = wall->was_waiting ? count_own_sleeps() : -1;
    wall->was_forking = host_is_about_to_fork(ucontext);
    struct capture capture = {
        .thread = thread,
        .sample = {.event = EVENT_WALL,
                   .weight = weight,
                   .subject = {thread->number, number},
                   .state = state_of(thread, wall->was_waiting),
                   /* Its one sleep since the last signal was to go back to that wait. */
                   .is_same_wait = earlier_sleeps >= 0 && wall->sleeps == earlier_sleeps + 1},
        .ucontext = ucontext,
    };
    capture_sample(&capture);

    if (wall->was_waiting) {
        wall->time = clock_now(CLOCK_MONOTONIC);
        wall->cpu_time = clock_now(CLOCK_THREAD_CPUTIME_ID);
    }
    wall->answer = number;
    return true;
}
