#include "agent/sources/cpu/timers.h"

#include "agent/base/doorbell.h"
#include "agent/base/notices.h"
#include "agent/sources/cpu/cpu_weight.h"
#include "agent/sources/cpu/flight_recorder.h"
#include "agent/sources/cpu/signals.h"
#include "agent/threads/scheduler.h"
#include "agent/threads/threads.h"
#include "support/clock.h"
#include "support/hash.h"
#include "support/thread_id.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/utsname.h>

enum {
    /* While every thread has a timer, the process's only keeps watch, and fires this much less. */
    WATCH_FACTOR = 8,
    /* Scans and polls take at most one part in this many of the time. */
    SCAN_SHARE = 1000,
    POLL_SHARE = 25,
};

#define ALERT_PERIOD (2 * SECOND)
#define CENSUS_PERIOD (250 * MILLISECOND)
/* Where the process timer reveals every thread that runs, and only those matter. */
#define SLOW_CENSUS_PERIOD (5 * SECOND)
#define FULL_SCAN_PERIOD (30 * SECOND)
#define FORK_PAUSE (2 * SECOND)

/* Changed only with the thread list locked. */
static struct {
    atomic_int signal;
    bool signal_is_users;
    bool avoids_sigprof;
    _Atomic int64_t interval;
    const struct timer_substitute *substitute;
    int64_t tick;
    uint64_t random;
    atomic_size_t missing;
    bool may_get_more; /* it was a quota that refused the last one */
    atomic_bool is_halted;
    bool kernel_signals_running_thread;
} timers;

/* A signal that is sent after it has been given back would end the process. */
static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER;

/* The drain thread's. */
static struct {
    int64_t alert_until;
    int64_t last_census;
    int64_t earliest_scan;
    int64_t latest_scan;
    int64_t fork_pause_end;
    bool wants_scan;
    int64_t next_poll;
    int harmless_signal;
} watch;

/* Before Linux 6.4, a process's timer signals its first thread, whichever is running. */
static bool kernel_signals_running_thread(void) {
    struct utsname system;
    if (uname(&system) != 0)
        return false;
    char *rest;
    long major = strtol(system.release, &rest, 10);
    long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    return major > 6 || (major == 6 && minor >= 4);
}

static int64_t kernel_tick(void) {
    struct timespec resolution;
    bool is_known = clock_getres(CLOCK_MONOTONIC_COARSE, &resolution) == 0 && !resolution.tv_sec;
    return cpu_timer_tick(is_known ? resolution.tv_nsec : 0);
}

/* A `tid` of 0 lets the kernel choose the thread. */
static int create_timer(clockid_t clock, pid_t tid, union sigval cookie) {
    struct sigevent event = {.sigev_notify = tid ? SIGEV_THREAD_ID : SIGEV_SIGNAL,
                             .sigev_signo = timers.signal,
                             .sigev_value = cookie};
    event._sigev_un._tid = tid;
    int id = NO_TIMER;
    return syscall(SYS_timer_create, clock, &event, &id) == 0 ? id : NO_TIMER;
}

static void delete_timer(atomic_int *id) {
    int old = atomic_exchange(id, NO_TIMER);
    if (old >= 0)
        syscall(SYS_timer_delete, old);
}

static void note_missing_timer(int problem) {
    timers.may_get_more = problem == EAGAIN || problem == ENOMEM;
    notice_raise(
        "no_timers", LOG_LEVEL_WARN,
        "cannot give every thread a CPU timer: %s%s; those without one are sampled less evenly",
        strerror(problem), problem == EAGAIN ? " (raise `ulimit -i`)" : "");
}

static void reset(struct thread *thread, int64_t tick, int64_t owed) {
    struct cpu_timer *timer = &thread->timer;
    timer->has_fired = false;
    timer->interval = timers.interval;
    timer->tick = tick;
    timer->phase = (int64_t)(hash_draw(&timers.random) % (uint64_t)timer->interval);
    timer->owed = process_timer.stands_in ? 0 : owed;
    timer->fork_pause = timer->credited = 0;
    timer->started_at = clock_now(thread_cpu_clock(thread->tid));
}

static void disarm(struct thread *thread) {
    if (thread->timer.id == COUNTED_TIMER)
        timers.substitute->disarm(thread);
    delete_timer(&thread->timer.id);
}

/* It does not wait for the kernel's tick. */
static bool arm_substitute(struct thread *thread, int64_t owed) {
    struct cpu_timer *timer = &thread->timer;
    reset(thread, 1, owed);
    timer->expiry = timer->started_at + cpu_timer_first_expiry(timer);
    timer->id = COUNTED_TIMER;
    if (timers.substitute->arm(thread))
        return true;
    timer->id = NO_TIMER;
    return false;
}

static bool arm(struct thread *thread, int64_t owed) {
    if (timers.substitute && arm_substitute(thread, owed))
        return true;
    int id = create_timer(thread_cpu_clock(thread->tid), thread->tid, thread_cookie(thread));
    if (id == NO_TIMER) {
        if (errno != EINVAL) /* the thread has ended */
            note_missing_timer(errno);
        return false;
    }
    struct cpu_timer *timer = &thread->timer;
    reset(thread, timers.tick, owed);
    timer->id = id;
    if (cpu_timer_set(id, cpu_timer_first_expiry(timer), timer->interval))
        return true;
    if (errno != ESRCH) /* the thread has ended */
        note_missing_timer(errno);
    delete_timer(&timer->id);
    return false;
}

static int64_t poll_period(void) {
    return (int64_t)larger(timers.interval, timers.tick);
}

/* ITIMER_PROF would need no quota either, but it survives execve() and kills the new program. */
static void arm_polled(struct thread *thread, int64_t owed) {
    struct cpu_timer *timer = &thread->timer;
    reset(thread, poll_period(), owed);
    timer->expiry = timer->started_at + cpu_timer_first_expiry(timer);
    timer->id = POLLED_TIMER;
}

static void add_thread(struct thread *thread, int64_t owed) {
    thread->lacks_timer = timers.interval && !arm(thread, owed) && !threads_has_ended(thread->tid);
    if (!thread->lacks_timer)
        return;
    if (!process_timer.stands_in)
        arm_polled(thread, owed);
    if (timers.missing++ == 0)
        doorbell_ring();
}

static void remove_thread(struct thread *thread) {
    if (timers.interval && thread->lacks_timer)
        timers.missing--;
    if (thread->timer.id == NO_TIMER)
        return;
    disarm(thread);
    if (thread->announces_exit)
        cpu_timer_note_end(&thread->timer, clock_now(thread_cpu_clock(thread->tid)));
}

static void pace_process_timer(int64_t interval) {
    process_timer.interval = interval;
    if (!cpu_timer_set(process_timer.id, interval, interval))
        note_missing_timer(errno);
}

static void start_all(void) {
    process_timer.id = create_timer(CLOCK_PROCESS_CPUTIME_ID, 0, thread_cookie(NULL));
    bool is_usable = process_timer.id != NO_TIMER && cpu_timer_set(process_timer.id, 0, 0);
    if (is_usable && timers.kernel_signals_running_thread) {
        process_timer.stands_in = true;
        pace_process_timer(timers.interval * WATCH_FACTOR);
    } else {
        delete_timer(&process_timer.id);
    }
    for (struct thread *thread = NULL; (thread = thread_after(thread));)
        add_thread(thread, 0);
}

static void stop_all(void) {
    process_timer.interval = 0;
    process_timer.stands_in = false;
    delete_timer(&process_timer.id);
    for (struct thread *thread = NULL; (thread = thread_after(thread));)
        disarm(thread);
    timers.missing = 0;
}

bool timers_open(int wanted_signal, struct error *error) {
    static struct thread_watcher watcher = {.added = add_thread, .removed = remove_thread};
    if (!timers.signal)
        flight_recorder_make_way();
    threads_lock();
    if (!timers.signal) {
        threads_watch(&watcher);
        timers.signal = signals_take(wanted_signal, !timers.avoids_sigprof, error);
        timers.signal_is_users = wanted_signal != 0;
        timers.tick = kernel_tick();
        timers.random = hash_word(clock_now(CLOCK_MONOTONIC));
        timers.kernel_signals_running_thread = kernel_signals_running_thread();
    } else if (wanted_signal && wanted_signal != timers.signal) {
        notice_raise("signal_ignored", LOG_LEVEL_WARN,
                     "signal=%d is ignored: this process is already sampled with signal %d",
                     wanted_signal, timers.signal);
    }
    threads_unlock();
    return timers.signal != 0;
}

/* execve() discards a pending signal only if it looks like a timer's, which takes room in the
 * kernel's queue. Where there may be none, it has to be a signal that the new program ignores. */
static int signal_to_send(bool may_be_bare) {
    if (!may_be_bare && !timers.missing && !signal_queue_was_full)
        return timers.signal;
    if (!watch.harmless_signal || !signals_is_ours(watch.harmless_signal))
        watch.harmless_signal = signals_take_harmless();
    if (!watch.harmless_signal)
        notice_raise("no_harmless_signal", LOG_LEVEL_WARN,
                     "signals cannot be queued, and SIGURG and SIGWINCH are in use: threads "
                     "without a timer, and wall, are not sampled");
    return watch.harmless_signal;
}

void timers_signal_thread(const struct thread *thread, pid_t pid) {
    siginfo_t info = {.si_code = SI_TIMER};
    info.si_overrun = OVERRUN_OF_WALL_SIGNAL;
    info.si_value = thread_cookie(thread);
    pthread_mutex_lock(&sending);
    info.si_signo = signal_to_send(false);
    if (info.si_signo &&
        syscall(SYS_rt_tgsigqueueinfo, pid, thread->tid, info.si_signo, &info) != 0 &&
        errno != ESRCH && syscall(SYS_tgkill, pid, thread->tid, signal_to_send(true)) != 0 &&
        errno != ESRCH && errno != EINVAL)
        notice_raise("no_signals", LOG_LEVEL_WARN, "cannot signal threads for their stacks: %s",
                     strerror(errno));
    pthread_mutex_unlock(&sending);
}

/* A thread that has gone to sleep is no longer where it spent the time, and must not be woken. */
static void poll_timer(struct thread *thread, pid_t pid) {
    struct cpu_timer *timer = &thread->timer;
    int64_t cpu_time = clock_now(thread_cpu_clock(thread->tid));
    bool has_run = cpu_time != timer->last_seen;
    timer->last_seen = cpu_time;
    if (has_run && cpu_time >= timer->expiry && !scheduler_is_asleep(thread->tid))
        timers_signal_thread(thread, pid);
}

int64_t timers_poll(int64_t now) {
    if (!timers.missing || process_timer.stands_in)
        return INT64_MAX;
    if (now >= watch.next_poll) {
        int64_t cpu_before = clock_now(CLOCK_THREAD_CPUTIME_ID);
        pid_t pid = getpid();
        for (struct thread *thread = NULL; (thread = thread_after(thread));) {
            if (thread->timer.id == POLLED_TIMER)
                poll_timer(thread, pid);
        }
        int64_t rest = POLL_SHARE * (clock_now(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
        /* At random, so as not to fall in step with the application. */
        int64_t period = poll_period();
        int64_t pause = period / 2 + (int64_t)(hash_word(now) % (uint64_t)period);
        watch.next_poll = now + (int64_t)larger(pause, rest);
    }
    return watch.next_poll - now;
}

static void move_to_free_signal(void) {
    int old = timers.signal;
    struct error error;
    int signal = signals_take(0, false, &error);
    if (!signal) {
        notice_raise("signal_lost", LOG_LEVEL_ERROR, "cannot leave signal %d to its other user: %s",
                     old, error.text);
        return;
    }
    stop_all();
    pthread_mutex_lock(&sending);
    timers.signal = signal;
    pthread_mutex_unlock(&sending);
    timers.signal_is_users = false;
    signals_give_back(old);
    if (timers.interval)
        start_all();
    log_info("signal %d has another user; sampling with signal %d from now on", old, signal);
}

void timers_avoid_sigprof(void) {
    threads_lock();
    timers.avoids_sigprof = true;
    if (timers.signal == SIGPROF && !timers.signal_is_users)
        move_to_free_signal();
    threads_unlock();
}

void timers_set_interval(int64_t interval) {
    threads_lock();
    if (interval != timers.interval && !timers.is_halted) {
        stop_all();
        timers.interval = interval;
        if (interval)
            start_all();
    }
    threads_unlock();
}

void timers_substitute(const struct timer_substitute *substitute) {
    threads_lock();
    if (substitute != timers.substitute && !timers.is_halted) {
        stop_all();
        timers.substitute = substitute;
        if (timers.interval)
            start_all();
    }
    threads_unlock();
}

void timers_halt(void) {
    timers.is_halted = true;
    if (!threads_try_lock())
        return;
    stop_all();
    timers.interval = 0;
    threads_unlock();
}

static void retry_missing(void) {
    for (struct thread *thread = NULL; timers.missing && (thread = thread_after(thread));) {
        if (!thread->lacks_timer)
            continue;
        if (!arm(thread, 0) && !threads_has_ended(thread->tid))
            break;
        thread->lacks_timer = false;
        timers.missing--;
    }
}

static void adjust_process_timer(int64_t now) {
    if (atomic_exchange(&process_timer.paused_for_fork, false))
        watch.fork_pause_end = now + FORK_PAUSE;
    bool pause_is_over = watch.fork_pause_end && now >= watch.fork_pause_end;
    bool is_alert = timers.missing || now < watch.alert_until;
    int64_t interval = timers.interval * (is_alert ? 1 : WATCH_FACTOR);
    if (pause_is_over || (!watch.fork_pause_end && interval != process_timer.interval)) {
        watch.fork_pause_end = 0;
        pace_process_timer(interval);
    }
}

static void keep_signal(void) {
    static int lost_signal;
    int signal = timers.signal;
    if (signal == lost_signal || signals_is_ours(signal) || !threads_try_lock())
        return;
    if (signal == timers.signal)
        move_to_free_signal();
    if (signal == timers.signal)
        lost_signal = signal;
    threads_unlock();
}

/* The flag stays set until the scan, so that handlers do not wake this thread meanwhile. */
static void scan_if_due(int64_t now, bool wants_idle_threads) {
    if (process_timer.met_new_thread) {
        watch.alert_until = now + ALERT_PERIOD;
        watch.wants_scan = true;
    }
    int64_t period =
        process_timer.stands_in && !wants_idle_threads ? SLOW_CENSUS_PERIOD : CENSUS_PERIOD;
    if (!watch.wants_scan && now - watch.last_census >= period) {
        watch.last_census = now;
        watch.wants_scan =
            !threads_are_all_known() || (!process_timer.stands_in && now >= watch.latest_scan);
    }
    if (!watch.wants_scan || now < watch.earliest_scan)
        return;
    int64_t cpu_before = clock_now(CLOCK_THREAD_CPUTIME_ID);
    if (!threads_scan())
        return;
    watch.earliest_scan = now + SCAN_SHARE * (clock_now(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
    watch.latest_scan = now + FULL_SCAN_PERIOD;
    watch.wants_scan = false;
    process_timer.met_new_thread = false;
}

void timers_maintain(int64_t now, bool wants_idle_threads) {
    if (!timers.signal)
        return;
    keep_signal();
    scan_if_due(now, wants_idle_threads);
    if (!threads_try_lock())
        return;
    if (timers.may_get_more)
        retry_missing();
    if (process_timer.stands_in)
        adjust_process_timer(now);
    threads_unlock();
}

size_t timers_missing(void) {
    return timers.missing;
}
