#include "agent/sources/process/readings.h"

#include "agent/base/notices.h"
#include "agent/jvm/backend.h"
#include "agent/jvm/heap_usage.h"
#include "agent/profile/window.h"
#include "agent/sources/process/cgroup.h"
#include "support/clock.h"
#include "support/small_file.h"

#include <stdlib.h>

/* Rounds come each second or more often, and one that is a little early must not be skipped. */
#define PERIOD (900 * MILLISECOND)
#define SHORTEST_SPAN MILLISECOND
/* A process can be moved to another cgroup. */
#define CGROUP_PERIOD (60 * SECOND)

struct totals {
    int64_t time; /* 0 if they are unknown */
    int64_t cpu_time;
    int64_t throttled;
};

static struct totals last;
static struct cgroup cgroup;
static int64_t next_cgroup_search;

static int64_t resident_size(void) {
    char text[128];
    const char *second_number =
        small_file_read("/proc/self/statm", text, sizeof text) ? strchr(text, ' ') : NULL;
    return second_number ? strtoll(second_number, NULL, 10) * getpagesize() : -1;
}

static int64_t heap_used(void) {
    if (!backend_in_use)
        return -1; /* the JVM is still starting */
    int64_t used = heap_usage();
    if (used < 0)
        notice_raise("heap_used", LOG_LEVEL_INFO,
                     "the heap in use is not recorded: this JVM does not tell it");
    return used;
}

/* The kernel adds up the time of each processor, so it can count more than has passed. */
static int64_t throttled_since_last(struct totals now) {
    return last.throttled < 0 || now.throttled < last.throttled
               ? -1
               : sooner(now.throttled - last.throttled, now.time - last.time);
}

static struct window *next_with_times(struct window *window) {
    do
        window = window_after(window);
    while (window && !sample_log_tables(window_log(window)).has_times);
    return window;
}

static void record(struct totals now) {
    struct process_reading reading = {.span = now.time - last.time,
                                      .cpu_time = now.cpu_time - last.cpu_time,
                                      .throttled = throttled_since_last(now),
                                      .resident = resident_size(),
                                      .heap_used = heap_used()};
    for (struct window *window = NULL; (window = next_with_times(window));) {
        reading.time = window_utc(window, now.time);
        if (!sample_log_add_reading(window_log(window), &reading)) {
            notice_raise("readings", LOG_LEVEL_INFO,
                         "readings of the process were left out for lack of memory");
            notice_withdraw("readings");
        }
    }
}

static void take_reading(int64_t time) {
    struct totals now = {time, clock_now(CLOCK_PROCESS_CPUTIME_ID), cgroup_throttled_time(&cgroup)};
    if (last.time && next_with_times(NULL))
        record(now);
    if (time >= next_cgroup_search) {
        cgroup_find(&cgroup, "/proc/self");
        now.throttled = cgroup_throttled_time(&cgroup);
        next_cgroup_search = time + CGROUP_PERIOD;
    }
    last = now;
}

void readings_tick(int64_t now) {
    if (!next_with_times(NULL))
        last.time = 0;
    else if (!last.time || now - last.time >= PERIOD)
        take_reading(now);
}

void readings_cut(void) {
    int64_t now = clock_now(CLOCK_MONOTONIC);
    if (!next_with_times(NULL))
        last.time = 0;
    else if (now - last.time >= SHORTEST_SPAN)
        take_reading(now);
}
