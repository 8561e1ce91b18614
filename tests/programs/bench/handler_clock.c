/*
 * Times any profiler's signal handlers from the outside, so that one clock measures them all:
 * SIGPROF's, and SIGVTALRM's, with which async-profiler takes its wall samples.
 * Preload it, and name a file of zeros in HANDLER_CLOCK_FILE. The file then holds a `struct
 * timings`, which can be read while the process runs.
 *
 * /proc forgets the CPU time of a thread that has ended, so this also keeps that of the threads
 * whose names start with HANDLER_CLOCK_THREADS.
 *
 * With HANDLER_CLOCK_CPU set, a call that was preempted is counted but not timed: nearly all of its
 * time is another thread's.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct timings {
    _Atomic uint64_t calls;
    _Atomic uint64_t timed_calls;
    _Atomic uint64_t total_ns;
    _Atomic uint64_t ended_threads_ns;
    _Atomic uint64_t samples; /* the calls that are in elapsed_ns */
    uint32_t elapsed_ns[];
};

typedef void (*signal_handler)(int, siginfo_t *, void *);

static struct timings *timings;
static size_t capacity;
static const char *thread_prefix;
static bool skips_preempted;
static _Atomic signal_handler profiler_handlers[NSIG];
/* A process-wide timer only watches for new threads. Its quick calls would flatter the median. */
static _Atomic int process_timer = -1;

static uint64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static long count_preemptions(void) {
    struct rusage usage;
    if (!skips_preempted || getrusage(RUSAGE_THREAD, &usage) != 0)
        return 0;
    return usage.ru_nivcsw + usage.ru_nvcsw; /* a page fault can wait for a preempted thread */
}

/* Reading the thread's CPU clock here would invite a task switch, and so cool the caches. */
static void timed_handler(int number, siginfo_t *info, void *context) {
    long preemptions = count_preemptions();
    uint64_t start = read_clock(CLOCK_MONOTONIC);
    profiler_handlers[number](number, info, context);
    uint64_t elapsed = read_clock(CLOCK_MONOTONIC) - start;

    timings->calls++;
    if (count_preemptions() != preemptions)
        return;
    timings->timed_calls++;
    timings->total_ns += elapsed;
    if (info->si_code == SI_TIMER && info->si_timerid == process_timer)
        return;
    uint64_t sample = timings->samples++;
    if (sample < capacity)
        timings->elapsed_ns[sample] = (uint32_t)elapsed;
}

__attribute__((constructor)) static void map_timings(void) {
    const char *path = getenv("HANDLER_CLOCK_FILE");
    if (!path)
        return;
    int file = open(path, O_RDWR | O_CLOEXEC);
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    timings = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (timings == MAP_FAILED) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    capacity = (size - sizeof *timings) / sizeof timings->elapsed_ns[0];
    close(file);
    thread_prefix = getenv("HANDLER_CLOCK_THREADS");
    skips_preempted = getenv("HANDLER_CLOCK_CPU") != NULL;
}

static int installs_handler(const struct sigaction *action) {
    return action && (action->sa_flags & SA_SIGINFO) && action->sa_handler != SIG_IGN &&
           action->sa_handler != SIG_DFL;
}

/* Puts timed_handler in front of the profiler's, and hides it from the profiler. */
int sigaction(int number, const struct sigaction *action, struct sigaction *previous) {
    static int (*libc_sigaction)(int, const struct sigaction *, struct sigaction *);
    if (!libc_sigaction)
        libc_sigaction = dlsym(RTLD_NEXT, "sigaction");

    if (!timings || (number != SIGPROF && number != SIGVTALRM))
        return libc_sigaction(number, action, previous);

    signal_handler replaced = profiler_handlers[number];
    struct sigaction timed;
    if (installs_handler(action)) {
        profiler_handlers[number] = action->sa_sigaction;
        timed = *action;
        timed.sa_sigaction = timed_handler;
        action = &timed;
    }
    int result = libc_sigaction(number, action, previous);
    if (result == 0 && previous && previous->sa_sigaction == timed_handler)
        previous->sa_sigaction = replaced;
    return result;
}

/* Notes the process-wide timer. Profilers make timers this way, to know the kernel's ids. */
long syscall(long number, ...) {
    static long (*libc_syscall)(long, ...);
    if (!libc_syscall)
        libc_syscall = dlsym(RTLD_NEXT, "syscall");

    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);

    long result = libc_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (result == 0 && number == SYS_timer_create &&
        (clockid_t)words[0] == CLOCK_PROCESS_CPUTIME_ID)
        process_timer = *(int *)words[2];
    return result;
}

struct launch {
    void *(*run)(void *);
    void *argument;
};

static void *run_and_account(void *allocated) {
    struct launch launch = *(struct launch *)allocated;
    free(allocated);
    void *result = launch.run(launch.argument);
    char name[16];
    if (thread_prefix && pthread_getname_np(pthread_self(), name, sizeof name) == 0 &&
        strncmp(name, thread_prefix, strlen(thread_prefix)) == 0)
        timings->ended_threads_ns += read_clock(CLOCK_THREAD_CPUTIME_ID);
    return result;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument) {
    static int (*libc_create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
    if (!libc_create)
        libc_create = dlsym(RTLD_NEXT, "pthread_create");

    struct launch *launch = malloc(sizeof *launch);
    if (!launch)
        return EAGAIN;
    *launch = (struct launch){run, argument};
    int error = libc_create(thread, attributes, run_and_account, launch);
    if (error)
        free(launch);
    return error;
}

static void do_nothing(int number) {
    (void)number;
}

/* What a signal costs outside its handler: the CPU time to deliver one to an empty handler. */
int handler_clock_delivery_ns(void) {
    enum {
        SIGNALS = 20000
    };
    long process = getpid(), thread = syscall(SYS_gettid);
    signal(SIGPROF, do_nothing);
    uint64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < SIGNALS; i++)
        syscall(SYS_tgkill, process, thread, SIGPROF);
    return (int)((read_clock(CLOCK_THREAD_CPUTIME_ID) - start) / SIGNALS);
}
