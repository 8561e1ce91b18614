#include "agent/sources/handler.h"

#include "agent/base/doorbell.h"
#include "agent/base/fault_guard.h"
#include "agent/base/own_thread.h"
#include "agent/capture/capture.h"
#include "agent/sources/cpu/cpu_weight.h"
#include "agent/sources/lock/holder_answer.h"
#include "agent/sources/perf/counters.h"
#include "agent/sources/source.h"
#include "agent/sources/wall/wall_answer.h"
#include "arch/host_syscall.h"
#include "support/clock.h"
#include "support/thread_id.h"

#include <errno.h>

#define PROCESS_TIMER_FORK_PAUSE (10 * SECOND)

/* errno is at the same place in every thread, and asking libc for it costs several misses. */
HOT_DATA static intptr_t errno_offset;

__attribute__((constructor)) static void find_errno(void) {
    errno_offset = (intptr_t)&errno - (intptr_t)current_thread_pointer();
}

/* We run with nearly every signal blocked, which the displaced handler did not ask for. */
static void pass_on_under_its_mask(int signal, siginfo_t *info, ucontext_t *ucontext) {
    const struct sigaction *action = &replaced_actions[signal];
    if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN)
        return;
    uint64_t mask = 0, asked, ours;
    if (ucontext)
        memcpy(&mask, &host_context(ucontext)->uc_sigmask, sizeof mask);
    memcpy(&asked, &action->sa_mask, sizeof asked);
    mask |= asked | UINT64_C(1) << (signal - 1);
    bool is_changed = syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &ours, sizeof mask) == 0;
    pass_signal_on(signal, info, ucontext);
    if (is_changed)
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &ours, NULL, sizeof ours);
}

/* A fault that is blocked kills the process. The kernel restores the mask on return. */
static void unblock_faults(const ucontext_t *ucontext) {
    const uint64_t faults = UINT64_C(1) << (SIGSEGV - 1) | UINT64_C(1) << (SIGBUS - 1);
    uint64_t blocked;
    memcpy(&blocked, &host_context(ucontext)->uc_sigmask, sizeof blocked);
    if (UNLIKELY(blocked & faults))
        syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &faults, NULL, sizeof faults);
}

static void sample(struct thread *thread, int64_t weight, void *ucontext) {
    struct capture capture = {.thread = thread,
                              .sample = {.event = EVENT_CPU, .weight = weight},
                              .ucontext = ucontext,
                              .is_cpu_sample = true};
    capture_sample(&capture);
}

HOT_CODE static void sample_cpu(struct thread *thread, int64_t weight, void *ucontext) {
    weight += thread->pacing.unsampled;
    bool is_resting = pacing_is_resting(&thread->pacing);
    thread->pacing.unsampled = is_resting ? weight : 0;
    if (LIKELY(!is_resting))
        sample(thread, weight, ucontext);
}

/* False if nothing was asked of the thread. */
static bool answer_requests(struct thread *thread, void *ucontext) {
    bool holds_lock = holder_answer(thread, ucontext);
    return wall_answer(thread, ucontext) || holds_lock;
}

static void on_thread_timer(struct thread *thread, int overrun, void *ucontext) {
    int id = atomic_load_explicit(&thread->timer.id, memory_order_acquire);
    if (id == NO_TIMER || id == COUNTED_TIMER)
        return;
    int64_t next_expiry;
    int64_t weight =
        cpu_timer_weigh(&thread->timer, overrun, host_is_about_to_fork(ucontext), &next_expiry);
    if (UNLIKELY(next_expiry) && id == POLLED_TIMER)
        thread->timer.expiry = clock_now(CLOCK_THREAD_CPUTIME_ID) + next_expiry;
    else if (UNLIKELY(next_expiry))
        cpu_timer_set(id, next_expiry, thread->timer.interval);
    sample_cpu(thread, weight, ucontext);
    /* The kernel drops a signal that is sent while the timer's is pending. */
    answer_requests(thread, ucontext);
}

__attribute__((noinline)) static void sample_unlisted(pid_t tid, int64_t weight, void *ucontext) {
    struct thread unlisted = {.tid = tid};
    sample(&unlisted, weight, ucontext);
}

HOT_CODE static void on_process_timer(int overrun, void *ucontext) {
    int64_t interval = process_timer.interval;
    if (!process_timer.stands_in || interval == 0)
        return;
    if (host_is_about_to_fork(ucontext)) {
        cpu_timer_set(process_timer.id, PROCESS_TIMER_FORK_PAUSE, interval);
        process_timer.paused_for_fork = true;
    }

    pid_t tid = current_thread_id();
    struct thread *thread = thread_find(tid);
    int64_t weight = (1 + (int64_t)overrun) * interval;
    if (thread && thread->timer.id == NO_TIMER) {
        sample_cpu(thread, weight, ucontext);
    } else if (!thread && !own_thread_is(tid)) {
        sample_unlisted(tid, weight, ucontext);
        if (!atomic_exchange(&process_timer.met_new_thread, true))
            doorbell_ring();
    }
}

/* For a signal from the drain thread. False if it had nothing to ask. */
static bool on_request(struct thread *thread, void *ucontext) {
    int overrun = thread->timer.id == POLLED_TIMER && !host_was_waiting(ucontext)
                      ? cpu_timer_expire(&thread->timer, clock_now(CLOCK_THREAD_CPUTIME_ID))
                      : -1;
    if (overrun < 0)
        return answer_requests(thread, ucontext);
    on_thread_timer(thread, overrun, ucontext);
    return true;
}

/* False if the signal is someone else's. */
static bool dispatch(const siginfo_t *info, void *ucontext) {
    struct thread *thread;
    if (LIKELY(info->si_code == SI_TIMER && thread_from_cookie(info->si_value, &thread))) {
        if (UNLIKELY(info->si_overrun == OVERRUN_OF_WALL_SIGNAL)) {
            if (thread && thread->tid == current_thread_id())
                on_request(thread, ucontext);
        } else if (LIKELY(thread))
            on_thread_timer(thread, info->si_overrun, ucontext);
        else if (info->si_value.sival_ptr == thread_cookie(NULL).sival_ptr)
            on_process_timer(info->si_overrun, ucontext);
        return true;
    }

    if (counters_overflow(info, ucontext))
        return true;

    /* Once the quota of queued signals is used up, ours arrive without their cookie. */
    thread = thread_find(current_thread_id());
    bool is_ours =
        thread && on_request(thread, ucontext) && info->si_code == SI_USER && info->si_pid == 0;
    if (is_ours)
        signal_queue_was_full = true;
    return is_ours;
}

HOT_CODE void handle_profiling_signal(int signal, siginfo_t *info, void *ucontext) {
    volatile int *own_errno = (int *)((intptr_t)current_thread_pointer() + errno_offset);
    int saved_errno = *own_errno;
    bool is_ours = false;
    /* A handler that chains to ours may have only the signal's number to give. */
    if (LIKELY(info && ucontext)) {
        unblock_faults(ucontext);
        is_ours = dispatch(info, ucontext);
    }
    *own_errno = saved_errno;
    if (UNLIKELY(!is_ours))
        pass_on_under_its_mask(signal, info, ucontext);
}
