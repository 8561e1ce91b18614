/* The event `cpu`: a sample each time that a thread has used an interval of CPU time. */
#include "agent/profile/window.h"
#include "agent/sources/cpu/timers.h"
#include "agent/sources/perf/kernel_symbols.h"
#include "agent/sources/source.h"

static atomic_bool is_on;

static bool start(const struct source_setup *setup, struct error *error) {
    if (!timers_open(setup->options->signal, error))
        return false;
    timers_set_interval(setup->rate);
    is_on = true;
    return true;
}

static void stop(JNIEnv *jni) {
    (void)jni;
    is_on = false;
    timers_set_interval(0);
}

static int64_t tick(int64_t now) {
    if (is_on)
        timers_maintain(now, false);
    for (struct window *window = NULL; (window = window_after(window));) {
        struct health *health = window_health(window, EVENT_CPU);
        if (health)
            health->threads_without_timer = larger(health->threads_without_timer, timers_missing());
    }
    return timers_poll(now);
}

const struct source cpu_source = {
    .type = {.name = "cpu",
             .aliases = (const char *const[]){"itimer", "ctimer", "cpu-clock", NULL},
             .selection = SELECT_BY_DEFAULT,
             .unit = UNIT_INTERVALS,
             .rate_kind = RATE_TIME,
             .default_rate = 10 * MILLISECOND,
             .least_rate = MICROSECOND},
    .start = start,
    .stop = stop,
    .halt = timers_halt,
    .record = kernel_symbols_record,
    .tick = tick,
};
