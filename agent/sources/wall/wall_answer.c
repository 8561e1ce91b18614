#include "agent/sources/wall/wall_answer.h"

#include "agent/capture/capture.h"
#include "agent/jvm/backend.h"
#include "arch/host_syscall.h"
#include "support/clock.h"

#include <sys/resource.h>
#include <unistd.h>

static const char *state_of(const struct thread *thread, bool was_waiting) {
    const struct backend *backend = capture_state.backend;
    if (!was_waiting)
        return STATE_RUNNING;
    bool is_blocked = backend->awaits_monitor && backend->awaits_monitor(thread);
    return is_blocked ? STATE_BLOCKED : STATE_IN_SYSTEM_CALL;
}

HOT_CODE bool wall_answer(struct thread *thread, void *ucontext) {
    struct wall_exchange *wall = &thread->wall;
    /* A request that is left standing grows, and is sent again. */
    bool is_due = wall->request && !pacing_is_resting(&thread->pacing);
    int64_t weight = is_due ? atomic_exchange(&wall->request, 0) : 0;
    if (weight == 0)
        return false;
    uint32_t number = wall->question;
    wall->was_waiting = host_was_waiting(ucontext);
    wall->was_forking = host_is_about_to_fork(ucontext);
    struct capture capture = {
        .thread = thread,
        .sample = {.event = EVENT_WALL,
                   .weight = weight,
                   .subject = thread->number,
                   .subject_generation = number},
        .leaf = state_of(thread, wall->was_waiting),
        .ucontext = ucontext,
    };
    capture_sample(&capture);

    if (wall->was_waiting) {
        struct rusage usage;
        wall->sleeps = syscall(SYS_getrusage, RUSAGE_THREAD, &usage) == 0 ? usage.ru_nvcsw : -1;
        wall->time = clock_now(CLOCK_MONOTONIC);
        wall->cpu_time = clock_now(CLOCK_THREAD_CPUTIME_ID);
    }
    wall->answer = number;
    return true;
}
