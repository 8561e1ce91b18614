/* The sources that use perf events. `kernel` has no samples of its own: it moves `cpu` from timers
 * to perf events, and lets all of them keep the kernel's frames. The others count something. */
#include "agent/options/options.h"
#include "agent/sources/cpu/cpu_weight.h"
#include "agent/sources/cpu/timers.h"
#include "agent/sources/perf/counters.h"
#include "agent/sources/perf/kernel_symbols.h"
#include "agent/sources/source.h"
#include "agent/threads/threads.h"
#include "support/hash.h"

/* Changed only with the thread list locked. */
static struct {
    _Atomic uint64_t period; /* 0 while it is off */
    enum event event;
} counts[COUNTER_KINDS];

static atomic_bool is_kernel_on;

static bool arm_cpu_counter(struct thread *thread) {
    return counter_open(thread, COUNTER_CPU, EVENT_CPU, cpu_timer_first_expiry(&thread->timer),
                        thread->timer.interval);
}

static void disarm_cpu_counter(struct thread *thread) {
    counter_close(thread, COUNTER_CPU);
}

static bool prepare_kernel(int64_t rate, struct error *error) {
    (void)rate;
    return (counters_probe(COUNTER_CPU, true, error) && kernel_symbols_probe(error)) ||
           fail(error, "there are no kernel frames, as %s", error->text);
}

static bool start_kernel(const struct source_setup *setup, struct error *error) {
    static const struct timer_substitute substitute = {arm_cpu_counter, disarm_cpu_counter};
    (void)setup;
    if (!counters_prepare(error))
        return false;
    counters->keeps_kernel_frames = true;
    is_kernel_on = true;
    timers_substitute(&substitute);
    return true;
}

static void stop_kernel(JNIEnv *jni) {
    (void)jni;
    if (!atomic_exchange(&is_kernel_on, false))
        return;
    counters->keeps_kernel_frames = false;
    timers_substitute(NULL);
}

static int64_t tick_kernel(int64_t now) {
    (void)now;
    counters_report();
    if (!is_kernel_on)
        kernel_symbols_free();
    return INT64_MAX;
}

static size_t kernel_memory(void) {
    return kernel_symbols_memory() + counters_memory(COUNTER_CPU);
}

const struct source kernel_source = {
    .type = {.name = "kernel",
             .help = "Add the kernel's frames; needs permission for perf events",
             .adds_kernel_frames = true},
    .prepare = prepare_kernel,
    .start = start_kernel,
    .stop = stop_kernel,
    .tick = tick_kernel,
    .memory = kernel_memory,
};

static void open_count(const struct thread *thread, enum counter_kind kind) {
    uint64_t period = counts[kind].period;
    if (period)
        counter_open(thread, kind, counts[kind].event,
                     1 + hash_word(clock_now(CLOCK_MONOTONIC)) % period, period);
}

static void add_thread(struct thread *thread, int64_t owed) {
    (void)owed;
    for (enum counter_kind kind = COUNTER_CPU + 1; kind < COUNTER_KINDS; kind++)
        open_count(thread, kind);
}

static void remove_thread(struct thread *thread) {
    for (enum counter_kind kind = COUNTER_CPU + 1; kind < COUNTER_KINDS; kind++)
        counter_close(thread, kind);
}

static void set_period(enum counter_kind kind, enum event event, uint64_t period) {
    static struct thread_watcher watcher = {.added = add_thread, .removed = remove_thread};
    threads_lock();
    threads_watch(&watcher);
    counts[kind].event = event;
    if (atomic_exchange(&counts[kind].period, period) != period) {
        for (struct thread *thread = NULL; (thread = thread_after(thread));) {
            counter_close(thread, kind);
            open_count(thread, kind);
        }
    }
    threads_unlock();
}

/* The timers' upkeep is also what finds the threads that JVMTI does not announce. */
static int64_t tick_count(enum counter_kind kind, int64_t now) {
    counters_report();
    if (counts[kind].period)
        timers_maintain(now, true);
    return INT64_MAX;
}

#define COUNTING_SOURCE(variable, number, kind, event_name, usage, usual_period, least_period)     \
    static bool prepare_##variable(int64_t rate, struct error *error) {                            \
        (void)rate;                                                                                \
        return counters_probe(kind, false, error) ||                                               \
               fail(error, event_name " cannot be counted, as %s", error->text);                   \
    }                                                                                              \
    static bool start_##variable(const struct source_setup *setup, struct error *error) {          \
        if (!timers_open(setup->options->signal, error) || !counters_prepare(error))               \
            return false;                                                                          \
        set_period(kind, number, setup->rate);                                                     \
        return true;                                                                               \
    }                                                                                              \
    static void stop_##variable(JNIEnv *jni) {                                                     \
        (void)jni;                                                                                 \
        set_period(kind, number, 0);                                                               \
    }                                                                                              \
    static int64_t tick_##variable(int64_t now) {                                                  \
        return tick_count(kind, now);                                                              \
    }                                                                                              \
    static size_t memory_##variable(void) {                                                        \
        return counters_memory(kind);                                                              \
    }                                                                                              \
    const struct source variable = {                                                               \
        .type = {.name = (event_name),                                                             \
                 .help = (usage),                                                                  \
                 .rate_kind = RATE_COUNT,                                                          \
                 .default_rate = (usual_period),                                                   \
                 .least_rate = (least_period)},                                                    \
        .prepare = prepare_##variable,                                                             \
        .start = start_##variable,                                                                 \
        .stop = stop_##variable,                                                                   \
        .record = kernel_symbols_record,                                                           \
        .tick = tick_##variable,                                                                   \
        .memory = memory_##variable,                                                               \
    }

/* Prime periods do not fall in step with loops. A sample of a switch causes one, so at a period of
 * 1 it would never end. */
COUNTING_SOURCE(page_faults_source, EVENT_PAGE_FAULTS, COUNTER_PAGE_FAULTS, "page-faults",
                "Also sample page faults, one in N (31)", 31, 1);
COUNTING_SOURCE(context_switches_source, EVENT_CONTEXT_SWITCHES, COUNTER_CONTEXT_SWITCHES,
                "context-switches", "Also sample context switches, one in N (31)", 31, 3);
COUNTING_SOURCE(cycles_source, EVENT_CYCLES, COUNTER_CYCLES, "cycles",
                "Also sample CPU cycles, one in N (30000001)", 30000001, 100000);
COUNTING_SOURCE(cache_misses_source, EVENT_CACHE_MISSES, COUNTER_CACHE_MISSES, "cache-misses",
                "Also sample cache misses, one in N (100003)", 100003, 1000);
