/* An agent that makes the profiler walk stacks far more often than any CPU timer can.
 *
 * A thread sends SIGPROF to the others. Those signals merge while their target waits for a core, so
 * each thread also gets a fine timer, whose handler calls the profiler's every few microseconds.
 *
 * With the option "scramble", more calls get damaged registers and a damaged copy of the stack.
 * With a number, each interruption makes that many calls: the thread then spends more of its time
 * in walks, which gives other threads more chances to change what a walk reads. At the end, the
 * number of interruptions is in the file "interruptions". */
#include "storm_context.h"

#include <dirent.h>
#include <jvmti.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    TARGET_LIMIT = 512,
    SIGNALS_BETWEEN_SCANS = 40,
    NANOS_BETWEEN_SIGNALS = 250000,
    /* In a virtual machine, a shorter timer expires before the thread has resumed. */
    SHORTEST_RUN_NANOS = 10000,
    LONGEST_RUN_NANOS = 18000,
    /* More than a waiting thread uses to answer a few signals. */
    WORK_NANOS = 200000,
    SLOW_WALK_NANOS = 100000,
    REST_PER_SLOW_WALK = 3,
    TICKS_PER_SIGNAL = 4,
    WALKS_PER_SCRAMBLE = 32,
};

struct target {
    pid_t tid;
    int timer;
    bool is_listed;
    bool is_spared;
    _Atomic int64_t cpu_time; /* when it was last seen waiting or woken */
    atomic_int ticks;         /* of the fine timer, since the last signal */
    void *_Atomic cookie;     /* of the profiler's timer for this thread */
    int64_t rests_until;      /* on its CPU clock */
    uint64_t random;
};

static pthread_mutex_t targets_lock = PTHREAD_MUTEX_INITIALIZER;
static struct target targets[TARGET_LIMIT];
static struct sigaction profiler;
static bool scrambles;
static int burst = 1;
static atomic_long interruptions;

static int64_t now(clockid_t clock) {
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static void arm(struct target *target, int64_t extra_nanos) {
    int64_t nanos = SHORTEST_RUN_NANOS + extra_nanos +
                    next_random(&target->random) % (LONGEST_RUN_NANOS - SHORTEST_RUN_NANOS);
    const struct itimerspec once = {.it_value = {nanos / 1000000000, nanos % 1000000000}};
    syscall(SYS_timer_settime, target->timer, 0, &once, NULL);
}

/* One walk poses as the timer's, so that its frames are also named and written. */
__attribute__((noinline)) static void walk_scrambled(struct target *target,
                                                     const ucontext_t *real) {
    struct scrambled scrambled;
    copy_context(real, &scrambled);
    const struct scrambled intact = scrambled;
    for (int i = 0; i < WALKS_PER_SCRAMBLE; i++) {
        scrambled = intact;
        damage(&scrambled, &target->random);
        siginfo_t info = {.si_signo = SIGPROF};
        info.si_value.sival_ptr = i == 0 ? target->cookie : NULL;
        info.si_code = info.si_value.sival_ptr ? SI_TIMER : SI_TKILL;
        profiler.sa_sigaction(SIGPROF, &info, &scrambled.context);
    }
}

/* Returns the number of walks. */
static int walk(struct target *target, void *context) {
    if (scrambles)
        walk_scrambled(target, context);
    siginfo_t request = {.si_signo = SIGPROF, .si_code = SI_TKILL};
    for (int i = 0; i < burst; i++)
        profiler.sa_sigaction(SIGPROF, &request, context);
    interruptions++;
    target->ticks++;
    return burst + (scrambles ? WALKS_PER_SCRAMBLE : 0);
}

/* After slow walks the thread is owed CPU time of its own, or it would never finish. */
static void on_fine_timer(int signal, siginfo_t *info, void *context) {
    (void)signal;
    int saved_errno = errno;
    struct target *target = info->si_value.sival_ptr;
    int64_t start = now(CLOCK_THREAD_CPUTIME_ID);
    int64_t pause = target->rests_until - start;
    if (pause <= 0) {
        int walks = walk(target, context);
        int64_t taken = now(CLOCK_THREAD_CPUTIME_ID) - start;
        pause = taken / 2;
        if (taken / walks > SLOW_WALK_NANOS)
            target->rests_until = start + (1 + REST_PER_SLOW_WALK) * taken;
    }
    if (was_waiting(context))
        target->cpu_time = now(CLOCK_THREAD_CPUTIME_ID);
    else
        arm(target, pause);
    errno = saved_errno;
}

static struct target *find(pid_t tid) {
    for (struct target *target = targets; target < targets + TARGET_LIMIT; target++) {
        if (target->tid == tid)
            return target;
    }
    return NULL;
}

/* The profiler does not walk its own threads, and slowing them would only drop samples. */
static bool is_profilers(pid_t tid) {
    char text[64];
    snprintf(text, sizeof text, "/proc/self/task/%d/comm", tid);
    FILE *name = fopen(text, "re");
    bool matches = name && fgets(text, sizeof text, name) && strstr(text, "sampler") == text;
    if (name)
        fclose(name);
    return matches;
}

static struct target *add(pid_t tid) {
    struct target *target = find(0);
    if (!target)
        return NULL;
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN, .sigev_value.sival_ptr = target};
    event._sigev_un._tid = tid;
    if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &target->timer) != 0)
        return NULL;
    target->tid = tid;
    target->random = (uint64_t)tid << 32;
    target->is_spared = is_profilers(tid);
    if (!target->is_spared)
        arm(target, 0);
    return target;
}

static void read_cookies(void) {
    FILE *timers = fopen("/proc/self/timers", "re");
    int signal = 0;
    void *cookie = NULL;
    for (char line[128]; timers && fgets(line, sizeof line, timers);) {
        pid_t tid;
        if (sscanf(line, "signal: %d/%p", &signal, &cookie) != 2 && signal == SIGPROF &&
            sscanf(line, "notify: signal/tid.%d", &tid) == 1 && find(tid))
            find(tid)->cookie = cookie;
    }
    if (timers)
        fclose(timers);
}

static void list_threads(void) {
    DIR *folder = opendir("/proc/self/task");
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t tid = atoi(entry->d_name);
        if (tid == 0 || tid == syscall(SYS_gettid))
            continue;
        struct target *target = find(tid);
        if (target || (target = add(tid)))
            target->is_listed = true;
    }
    if (folder)
        closedir(folder);
}

/* The kernel's id for the CPU clock of a thread. */
static clockid_t cpu_clock(pid_t tid) {
    return (clockid_t)(~(unsigned)tid << 3 | 6);
}

static void restart_if_working(struct target *target) {
    int64_t cpu_time = now(cpu_clock(target->tid));
    if (target->is_spared || cpu_time - target->cpu_time < WORK_NANOS)
        return;
    target->cpu_time = cpu_time;
    arm(target, 0);
}

static void scan(void) {
    pthread_mutex_lock(&targets_lock);
    list_threads();
    if (scrambles)
        read_cookies();
    for (struct target *target = targets; target < targets + TARGET_LIMIT; target++) {
        if (target->is_listed) {
            restart_if_working(target);
        } else if (target->tid) {
            syscall(SYS_timer_delete, target->timer);
            *target = (struct target){0};
        }
        target->is_listed = false;
    }
    pthread_mutex_unlock(&targets_lock);
}

static void *blow(void *unused) {
    for (unsigned round = 0;; round++) {
        if (round % SIGNALS_BETWEEN_SCANS == 0)
            scan();
        for (struct target *target = targets; target < targets + TARGET_LIMIT; target++) {
            if (target->ticks < TICKS_PER_SIGNAL)
                continue;
            target->ticks = 0;
            syscall(SYS_tgkill, getpid(), target->tid, SIGPROF);
        }
        nanosleep(&(struct timespec){.tv_nsec = NANOS_BETWEEN_SIGNALS}, NULL);
    }
    return unused;
}

/* Brief threads would be gone before the next scan. */
static void JNICALL on_thread_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread) {
    (void)jvmti, (void)jni, (void)thread;
    pid_t tid = (pid_t)syscall(SYS_gettid);
    pthread_mutex_lock(&targets_lock);
    if (!find(tid))
        add(tid);
    pthread_mutex_unlock(&targets_lock);
}

static void JNICALL on_vm_init(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread) {
    (void)jni, (void)thread;
    sigaction(SIGPROF, NULL, &profiler);
    if (!(profiler.sa_flags & SA_SIGINFO)) {
        fputs("storm: no profiler handles SIGPROF\n", stderr);
        return;
    }
    struct sigaction action = profiler;
    action.sa_sigaction = on_fine_timer;
    pthread_t storm;
    if (sigaction(SIGRTMIN, &action, NULL) != 0 || pthread_create(&storm, NULL, blow, NULL) != 0)
        abort();
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_THREAD_START, NULL);
}

JNIEXPORT void JNICALL Agent_OnUnload(JavaVM *java_vm) {
    (void)java_vm;
    FILE *file = fopen("interruptions", "we");
    if (!file || fprintf(file, "%ld\n", (long)interruptions) < 0 || fclose(file) != 0)
        abort();
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *java_vm, char *options, void *reserved) {
    (void)reserved;
    scrambles = options && strcmp(options, "scramble") == 0;
    if (options && !scrambles)
        burst = atoi(options);
    jvmtiEnv *jvmti;
    const jvmtiEventCallbacks callbacks = {.VMInit = on_vm_init, .ThreadStart = on_thread_start};
    return (*java_vm)->GetEnv(java_vm, (void **)&jvmti, JVMTI_VERSION_1_2) ||
           (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) ||
           (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_VM_INIT, NULL);
}
