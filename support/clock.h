/* Times are nanoseconds throughout. Signal-safe. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

/* 0 if the clock cannot be read, as that of a thread that has ended. */
static inline int64_t clock_now(clockid_t clock) {
    struct timespec now;
    return clock_gettime(clock, &now) == 0 ? now.tv_sec * SECOND + now.tv_nsec : 0;
}

static inline struct timespec to_timespec(int64_t time) {
    return (struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
}

/* What syscall() takes for a timespec. On 32 bits the C library's is wider than the kernel's first,
 * which is enough for anything but the date. */
struct kernel_time {
    long seconds, nanoseconds;
};

static inline struct kernel_time to_kernel_time(int64_t time) {
    long seconds = (long)(time / SECOND);
    return (struct kernel_time){seconds == time / SECOND ? seconds : LONG_MAX, time % SECOND};
}

static inline int64_t sooner(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t later(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t earlier(int64_t a, int64_t b) {
    return a < b ? a : b;
}

/* Of a length that is not negative. Times from a file can be anything, so this cannot overflow. */
static inline int64_t time_after(int64_t time, int64_t length) {
    return time > INT64_MAX - later(length, 0) ? INT64_MAX : time + later(length, 0);
}
