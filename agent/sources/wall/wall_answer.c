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

struct switches {
    long sleeps; /* both -1 if the kernel does not say */
    long turns;
};

static struct switches count_own_switches(void) {
    /* As the kernel has it: on 32 bits the C library's has wider times. */
    struct {
        long others[16], ru_nvcsw, ru_nivcsw;
    } usage;
    if (syscall(SYS_getrusage, RUSAGE_THREAD, &usage) != 0)
        return (struct switches){-1, -1};
    return (struct switches){usage.ru_nvcsw, usage.ru_nvcsw + usage.ru_nivcsw + 1};
}

/* Whether its one sleep since the last signal was to go back to that wait. */
static bool follow_wait(struct wall_exchange *wall, long sleeps) {
    bool is_same = wall->wait_sleeps > 0 && sleeps == wall->wait_sleeps + 1;
    wall->wait_sleeps = sleeps;
    return is_same;
}

/* Another event's signal has woken the thread, which does not end its wait. */
static void note_other_signal(struct wall_exchange *wall, const void *ucontext) {
    if (!host_was_waiting(ucontext) || !follow_wait(wall, count_own_switches().sleeps))
        wall->wait_sleeps = 0;
}

HOT_CODE bool wall_answer(struct thread *thread, void *ucontext) {
    struct wall_exchange *wall = &thread->wall;
    /* A request that is left standing grows, and is sent again. */
    bool is_due = wall->request && !pacing_is_resting(&thread->pacing);
    int64_t weight = is_due ? atomic_exchange(&wall->request, 0) : 0;
    if (weight == 0) {
        if (UNLIKELY(wall->wait_sleeps > 0))
            note_other_signal(wall, ucontext);
        return false;
    }
    uint32_t number = wall->question;
    bool was_waiting = host_was_waiting(ucontext);
    struct switches switches = was_waiting ? count_own_switches() : (struct switches){-1, -1};
    struct capture capture = {
        .thread = thread,
        .sample = {.event = EVENT_WALL,
                   .weight = weight,
                   .subject = {wall->stay, number},
                   .state = state_of(thread, was_waiting),
                   .is_same_wait = follow_wait(wall, switches.sleeps)},
        .ucontext = ucontext,
    };
    /* Without its stack, the wait must be sampled again. */
    wall->was_waiting = capture_sample(&capture) && was_waiting;
    wall->was_forking = host_is_about_to_fork(ucontext);
    wall->sleeps = switches.sleeps;
    wall->turns = switches.turns;
    wall->time = capture.sample.time;
    if (was_waiting)
        wall->cpu_time = clock_now(CLOCK_THREAD_CPUTIME_ID);
    wall->answer = number;
    return true;
}
