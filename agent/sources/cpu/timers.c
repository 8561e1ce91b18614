#include "agent/sources/cpu/timers.h"

#include "agent/base/log.h"
#include "agent/sources/cpu/cpu_weight.h"
#include "agent/sources/cpu/flight_recorder.h"
#include "agent/sources/cpu/signals.h"
#include "agent/threads/threads.h"
#include "support/clock.h"
#include "support/hash.h"
#include "support/thread_id.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/utsname.h>

enum {
    /* While every thread has a timer, the process's only keeps watch, and fires this much less. */
    WATCH_FACTOR = 8,
    /* Scans take at most one part in this of the time. */
    SCAN_SHARE = 1000,
};

#define DEFAULT_TICK (4 * MILLISECOND)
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
    int64_t tick;
    uint64_t random;
    atomic_size_t missing;
    bool has_warned;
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
    struct timespec tick;
    bool is_known = clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0 && tick.tv_sec == 0 &&
                    tick.tv_nsec >= 100 * MICROSECOND;
    return is_known ? tick.tv_nsec : DEFAULT_TICK;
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
    if (old != NO_TIMER)
        syscall(SYS_timer_delete, old);
}

static void warn_of_missing_timer(int problem) {
    if (timers.has_warned)
        return;
    timers.has_warned = true;
    log_warn("cannot give every thread a CPU timer: %s%s; those without one share a less exact "
             "timer",
             strerror(problem), problem == EAGAIN ? " (raise `ulimit -i`)" : "");
}

static bool arm(struct thread *thread, int64_t owed) {
    int id = create_timer(thread_cpu_clock(thread->tid), thread->tid, thread_cookie(thread));
    if (id == NO_TIMER) {
        if (errno != EINVAL) /* the thread has ended */
            warn_of_missing_timer(errno);
        return false;
    }
    struct cpu_timer *timer = &thread->timer;
    timer->has_fired = false;
    timer->interval = timers.interval;
    timer->tick = timers.tick;
    timer->phase = (int64_t)(hash_word(timers.random++) % (uint64_t)timer->interval);
    timer->owed = process_timer.stands_in ? 0 : owed;
    timer->fork_pause = timer->credited = 0;
    timer->started_at = clock_now(thread_cpu_clock(thread->tid));
    timer->id = id;
    if (cpu_timer_set(id, cpu_timer_first_expiry(timer), timer->interval))
        return true;
    if (errno != ESRCH) /* the thread has ended */
        warn_of_missing_timer(errno);
    delete_timer(&timer->id);
    return false;
}

static void add_thread(struct thread *thread, int64_t owed) {
    thread->lacks_timer = timers.interval && !arm(thread, owed) && !threads_has_ended(thread->tid);
    timers.missing += thread->lacks_timer;
}

static void remove_thread(struct thread *thread) {
    if (timers.interval && thread->lacks_timer)
        timers.missing--;
    if (thread->timer.id == NO_TIMER)
        return;
    delete_timer(&thread->timer.id);
    if (thread->announces_exit)
        cpu_timer_note_end(&thread->timer, clock_now(thread_cpu_clock(thread->tid)));
}

static void pace_process_timer(int64_t interval) {
    process_timer.interval = interval;
    process_timer_set(interval, interval);
}

/* A process has one, so a profiler that has taken SIGPROF from us may have set it anew. */
static bool itimer_is_ours(void) {
    struct itimerval current;
    return signals_is_ours(SIGPROF) || getitimer(ITIMER_PROF, &current) != 0 ||
           current.it_interval.tv_sec * (SECOND / MICROSECOND) + current.it_interval.tv_usec ==
               process_timer.interval / MICROSECOND;
}

static void stop_process_timer(void) {
    if (process_timer.is_itimer && itimer_is_ours())
        process_timer_set(0, 0);
    process_timer.interval = 0;
    process_timer.is_itimer = false;
    process_timer.stands_in = false;
    delete_timer(&process_timer.id);
}

/* ITIMER_PROF needs no quota and signals the running thread on any kernel. It is the last resort,
 * because a process has only one, and it survives exec. */
static void fall_back_to_itimer(void) {
    if (process_timer.stands_in || timers.signal != SIGPROF)
        return;
    stop_process_timer();
    process_timer.is_itimer = true;
    process_timer.stands_in = true;
    pace_process_timer((int64_t)larger(timers.interval, timers.tick));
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
    if (timers.missing)
        fall_back_to_itimer();
}

static void stop_all(void) {
    stop_process_timer();
    for (struct thread *thread = NULL; (thread = thread_after(thread));)
        delete_timer(&thread->timer.id);
    timers.missing = 0;
}

bool timers_open(int wanted_signal, struct error *error) {
    static const struct thread_watcher watcher = {add_thread, remove_thread};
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
        log_warn("signal=%d is ignored: this process is already sampled with signal %d",
                 wanted_signal, timers.signal);
    }
    threads_unlock();
    return timers.signal != 0;
}

void timers_signal_thread(const struct thread *thread, pid_t pid) {
    /* execve() discards a pending signal only if it is a timer's; any other would kill the new
     * program. */
    siginfo_t info = {.si_code = SI_TIMER};
    info.si_overrun = OVERRUN_OF_WALL_SIGNAL;
    info.si_value = thread_cookie(thread);
    pthread_mutex_lock(&sending);
    info.si_signo = timers.signal;
    if (syscall(SYS_rt_tgsigqueueinfo, pid, thread->tid, info.si_signo, &info) != 0 &&
        errno != ESRCH)
        syscall(SYS_tgkill, pid, thread->tid, info.si_signo);
    pthread_mutex_unlock(&sending);
}

static void move_to_free_signal(void) {
    int old = timers.signal;
    struct error error;
    int signal = signals_take(0, false, &error);
    if (!signal) {
        log_error("cannot leave signal %d to its other user: %s", old, error.text);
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
    if (timers.missing)
        fall_back_to_itimer();
}

static void adjust_process_timer(int64_t now) {
    if (atomic_exchange(&process_timer.paused_for_fork, false))
        watch.fork_pause_end = now + FORK_PAUSE;
    bool pause_is_over = watch.fork_pause_end && now >= watch.fork_pause_end;
    bool is_alert = timers.missing || now < watch.alert_until;
    int64_t interval = process_timer.is_itimer ? process_timer.interval
                                               : timers.interval * (is_alert ? 1 : WATCH_FACTOR);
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
    retry_missing();
    if (process_timer.stands_in)
        adjust_process_timer(now);
    threads_unlock();
}

size_t timers_missing(void) {
    return timers.missing;
}
