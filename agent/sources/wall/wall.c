/* The event `wall`: samples every thread at a steady rate. One that has not run since its last
 * sample is not woken: its stack is counted again. */
#include "agent/base/doorbell.h"
#include "agent/profile/window.h"
#include "agent/sources/cpu/timers.h"
#include "agent/sources/pause/held.h"
#include "agent/sources/source.h"
#include "agent/sources/wall/wall_answer.h"
#include "agent/threads/threads.h"
#include "support/hash.h"
#include "support/thread_id.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* Reading a thread's clock is a system call. Among this many threads, one that has long been
     * idle is looked at less often, but never for more than a small part of its idle time. */
    MANY_THREADS = 200,
    IDLE_TICKS_PER_SKIP = 8,
    MOST_SKIPS = 9,
    /* Real-time signals would pile up for a thread that blocks them. */
    TICKS_PER_REMINDER = 16,
    MOST_FORK_SKIPS = 1 << 14,
    ANSWERS_PER_SLOW_CHECK = 4,
};

/* The CPU time that going back to sleep after a signal takes: as a rule, and at the very most. */
#define USUAL_RELAPSE (50 * MICROSECOND)
#define LONGEST_RELAPSE (2 * MILLISECOND)
#define PROMPT_ANSWER (500 * MICROSECOND)

struct watch {
    uint32_t generation; /* the slot's */
    uint32_t question;
    int64_t asked_at;
    int64_t idle_cpu_time; /* not 0 once the thread is known to wait where it was sampled */
    int64_t unchecked;     /* the time since it was last looked at */
    uint32_t idle_ticks;
    uint32_t unanswered_ticks;
    uint32_t skips;
    uint32_t fork_skips;
    bool was_doubted;
};

static _Atomic int64_t wanted_interval;

static struct {
    int64_t interval;
    int64_t period_start; /* each period has one tick, at a random moment */
    int64_t next_tick;
    pid_t pid;
    struct watch *watches;
    size_t capacity;
} wall;

static void set_interval(int64_t interval) {
    if (atomic_exchange(&wanted_interval, interval) != interval)
        doorbell_ring();
}

static bool start(const struct source_setup *setup, struct error *error) {
    if (!timers_open(setup->options->signal, error))
        return false;
    set_interval(setup->rate);
    return true;
}

static void halt(void) {
    set_interval(0);
}

static void stop(JNIEnv *jni) {
    (void)jni;
    halt();
}

static bool recount(const struct thread *thread, const struct watch *watch, int64_t time) {
    return windows_extend(EVENT_WALL, (struct subject){thread->number, watch->question}, time);
}

static void ask(struct thread *thread, struct watch *watch, int64_t time) {
    watch->idle_cpu_time = 0;
    watch->idle_ticks = 0;
    watch->asked_at = clock_now(CLOCK_MONOTONIC);
    thread->wall.question = ++watch->question;
    thread->wall.request += time;
    timers_signal_thread(thread, wall.pid);
}

/* -1 if the kernel does not say. */
static long count_sleeps(pid_t tid) {
    static const char key[] = "\nvoluntary_ctxt_switches:";
    char text[8192];
    (void)snprintf(text, sizeof text, "/proc/self/task/%d/status", tid);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return -1;
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    text[size > 0 ? size : 0] = '\0';
    const char *line = strstr(text, key);
    return line ? strtol(line + sizeof key - 1, NULL, 10) : -1;
}

/* The signal itself has made the thread run, so its clock cannot tell whether it went straight back
 * to the same wait. It did if it has gone to sleep just once, unless the wait ended while the
 * signal was on its way. That is worth a second sample if it took long. */
static bool has_relapsed(const struct thread *thread, struct watch *watch, int64_t cpu_time) {
    const struct wall_exchange *answer = &thread->wall;
    int64_t used = cpu_time - answer->cpu_time;
    if (answer->answer != watch->question || !answer->was_waiting || used > LONGEST_RELAPSE)
        return false;
    /* Asking the kernel costs more than a sample, and a busy thread has almost surely moved. */
    if (used > USUAL_RELAPSE && !watch->was_doubted &&
        watch->question % ANSWERS_PER_SLOW_CHECK != 1)
        return false;
    long sleeps = answer->sleeps < 0 ? -1 : count_sleeps(thread->tid);
    if (sleeps < 0 ? used > USUAL_RELAPSE : sleeps > answer->sleeps + 1)
        return false;
    bool is_doubtful = used > USUAL_RELAPSE || answer->time - watch->asked_at > PROMPT_ANSWER;
    watch->was_doubted = is_doubtful && !watch->was_doubted;
    return !watch->was_doubted;
}

static bool is_still_idle(const struct thread *thread, struct watch *watch) {
    if (!watch->idle_cpu_time &&
        !(thread->wall.answer == watch->question && thread->wall.was_waiting))
        return false;
    int64_t cpu_time = clock_now(thread_cpu_clock(thread->tid));
    if (!watch->idle_cpu_time && has_relapsed(thread, watch, cpu_time))
        watch->idle_cpu_time = cpu_time;
    return watch->idle_cpu_time && cpu_time == watch->idle_cpu_time;
}

/* Each signal starts a fork over, so one that keeps being hit is left alone for ever longer. */
static bool makes_way_for_fork(struct thread *thread, struct watch *watch) {
    if (thread->wall.answer != watch->question || watch->idle_ticks > 0)
        return false;
    if (!thread->wall.was_forking) {
        watch->fork_skips = 0;
        return false;
    }
    watch->skips = watch->fork_skips = smaller(2 * watch->fork_skips + 1, MOST_FORK_SKIPS);
    watch->idle_ticks = 1;
    return true;
}

static void look_at(struct thread *thread, struct watch *watch, int64_t time, bool are_many) {
    if (watch->skips > 0) {
        watch->skips--;
        watch->unchecked += time;
        return;
    }
    if (thread->wall.request) {
        bool was_just_answered = atomic_fetch_add(&thread->wall.request, time) == 0;
        if (was_just_answered || ++watch->unanswered_ticks % TICKS_PER_REMINDER == 0)
            timers_signal_thread(thread, wall.pid);
        return;
    }
    int64_t unchecked = watch->unchecked;
    watch->unchecked = 0;
    bool is_known = recount(thread, watch, 0);
    if (is_known && makes_way_for_fork(thread, watch)) {
        recount(thread, watch, time);
    } else if (is_known && is_still_idle(thread, watch)) {
        recount(thread, watch, unchecked + time);
        watch->skips = are_many ? smaller(watch->idle_ticks / IDLE_TICKS_PER_SKIP, MOST_SKIPS) : 0;
        watch->idle_ticks++;
    } else {
        /* It moved at some time since the last look. */
        recount(thread, watch, unchecked / 2);
        ask(thread, watch, time + unchecked - unchecked / 2);
    }
}

static struct watch *watch_of(const struct thread *thread) {
    if (!array_grow_zeroed(&wall.watches, &wall.capacity, thread->number + 1, sizeof *wall.watches))
        return NULL;
    struct watch *watch = &wall.watches[thread->number];
    if (watch->generation != thread->generation)
        *watch = (struct watch){.generation = thread->generation, .question = watch->question + 1};
    return watch;
}

static void look_at_all(int64_t time) {
    bool are_many = threads_count() >= MANY_THREADS;
    for (struct thread *thread = NULL; (thread = thread_after(thread));) {
        struct watch *watch = watch_of(thread);
        if (watch)
            look_at(thread, watch, time, are_many);
    }
}

static void plan_tick(void) {
    wall.next_tick =
        wall.period_start + (int64_t)(hash_word(wall.period_start) % (uint64_t)wall.interval);
}

static int64_t tick(int64_t now) {
    if (wall.interval != wanted_interval) {
        wall.interval = wanted_interval;
        wall.period_start = now;
        wall.pid = getpid();
        if (wall.interval)
            plan_tick();
    }
    if (!wall.interval)
        return INT64_MAX;
    timers_maintain(now, true);
    if (now >= wall.next_tick) {
        int64_t time = ((now - wall.period_start) / wall.interval + 1) * wall.interval;
        wall.period_start += time;
        plan_tick();
        look_at_all(time);
    }
    return wall.next_tick - clock_now(CLOCK_MONOTONIC);
}

/* Counts the time of the idle threads that have not been looked at lately. */
static void settle(void) {
    for (uint32_t number = 1; number < wall.capacity; number++) {
        struct watch *watch = &wall.watches[number];
        const struct thread *thread = thread_at(number);
        if (watch->unchecked)
            recount(thread, watch, watch->unchecked);
        watch->unchecked = 0;
        if (thread && !thread->tid)
            windows_end(EVENT_WALL, (struct subject){number, watch->question});
    }
}

static const struct java_method *last_java_method(const struct stack *stack) {
    for (uint32_t i = 0; i < stack->depth; i++) {
        if (stack->frames[i] && frame_is_java(stack->frames[i]))
            return stack->frames[i]->method;
    }
    return NULL;
}

/* The last Java frame tells what kind of wait it is. `state` is what the handler saw. */
static enum thread_state refine_state(enum thread_state state, const struct stack *stack) {
    static const struct {
        const char *class_name;
        const char *method_prefix; /* the JDKs have sleep, sleep0 and sleepNanos0 */
        enum thread_state state;
    } waits[] = {
        {"java/lang/Thread", "sleep", THREAD_STATE_SLEEPING},
        {"java/lang/Object", "wait", THREAD_STATE_WAITING},
        {"jdk/internal/misc/Unsafe", "park", THREAD_STATE_PARKED},
        {"sun/misc/Unsafe", "park", THREAD_STATE_PARKED},
    };
    if (state == THREAD_STATE_RUNNING)
        return state;
    const struct java_method *method = last_java_method(stack);
    if (!method)
        return THREAD_STATE_IN_SYSTEM_CALL;
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        if (strcmp(method->class_name, waits[i].class_name) == 0 &&
            strncmp(method->name, waits[i].method_prefix, strlen(waits[i].method_prefix)) == 0)
            return waits[i].state;
    }
    return state;
}

static void record(const struct observation *observation) {
    struct observation refined = *observation;
    struct sample sample = *observation->sample;
    bool is_held = sample.state != THREAD_STATE_RUNNING && is_held_by_pause(observation);
    sample.state = is_held ? THREAD_STATE_PAUSED : refine_state(sample.state, &observation->stack);
    refined.sample = &sample;
    windows_record(&refined);
}

static size_t memory(void) {
    return wall.capacity * sizeof *wall.watches;
}

const struct source wall_source = {
    .type = {.name = "wall",
             .help = "Also sample every thread, running or not (50ms)",
             .unit = UNIT_INTERVALS,
             .traits = TRAIT_STATE_LEAF,
             .rate_kind = RATE_TIME,
             .default_rate = 50 * MILLISECOND,
             .least_rate = 100 * MICROSECOND},
    .counts_without_samples = true,
    .start = start,
    .stop = stop,
    .halt = halt,
    .record = record,
    .tick = tick,
    .settle = settle,
    .memory = memory,
};
