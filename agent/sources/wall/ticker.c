#include "agent/sources/wall/ticker.h"

#include "agent/base/own_thread.h"
#include "agent/sources/wall/watch.h"
#include "support/clock.h"
#include "support/hash.h"

#include <linux/futex.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Later than this, the ticker itself had to wait for a processor. */
#define LATE_TICK (2 * MILLISECOND)
#define ANSWER_POLL (500 * MICROSECOND)
#define ANSWER_PATIENCE (30 * MILLISECOND)
#define CATCH_UP_PATIENCE (500 * MILLISECOND)

static struct {
    _Atomic int64_t interval; /* 0 ends the thread */
    _Atomic int64_t changed_at;
    /* Both count calls on the thread, and are waited on. */
    atomic_int calls;
    atomic_int answered_calls;
    atomic_bool wants_catch_up;
    bool has_thread;
    pthread_t thread;
} ticker;

/* Each period has one tick, at a random moment, so as not to fall in step with the application. */
struct schedule {
    int64_t interval;
    int64_t period_start;
    bool has_ticked;
};

static void await_change(atomic_int *word, int value, int64_t deadline) {
    struct kernel_time until = to_kernel_time(deadline);
    syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value, &until, NULL,
            FUTEX_BITSET_MATCH_ANY);
}

static void tell_of_change(atomic_int *word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT32_MAX, NULL, NULL, 0);
}

static int call(void) {
    int number = ++ticker.calls;
    tell_of_change(&ticker.calls);
    return number;
}

static int64_t next_tick(const struct schedule *schedule) {
    uint64_t seed = schedule->period_start;
    return schedule->period_start + (int64_t)(hash_draw(&seed) % (uint64_t)schedule->interval);
}

/* The shortest session gets one tick. */
static void tick(struct schedule *schedule, int64_t now, bool is_catching_up) {
    int64_t lateness = now - next_tick(schedule), interval = schedule->interval;
    bool is_due = lateness >= 0 || (is_catching_up && !schedule->has_ticked);
    if (!is_due && !is_catching_up)
        return;
    int64_t time = is_due ? ((now - schedule->period_start) / interval + 1) * interval : 0;
    schedule->period_start += time;
    schedule->has_ticked = true;
    watch_tick(&(struct tick){.now = now,
                              .interval = interval,
                              .time = time,
                              .is_late = lateness > LATE_TICK,
                              .is_thorough = is_catching_up});
}

static void await_answers(void) {
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + ANSWER_PATIENCE;
    const struct timespec pause = to_timespec(ANSWER_POLL);
    while (watch_awaits_answers() && clock_now(CLOCK_MONOTONIC) < deadline)
        nanosleep(&pause, NULL);
    watch_give_up_waiting();
}

static void *run(void *unused) {
    struct schedule schedule = {0};
    for (;;) {
        int calls = ticker.calls;
        int64_t interval = ticker.interval, now = clock_now(CLOCK_MONOTONIC);
        if (!interval)
            return unused;
        if (interval != schedule.interval)
            schedule = (struct schedule){.interval = interval,
                                         .period_start = sooner(ticker.changed_at, now)};
        bool is_catching_up = atomic_exchange(&ticker.wants_catch_up, false);
        tick(&schedule, now, is_catching_up);
        if (is_catching_up)
            await_answers();
        if (atomic_exchange(&ticker.answered_calls, calls) != calls)
            tell_of_change(&ticker.answered_calls);
        await_change(&ticker.calls, calls, next_tick(&schedule));
    }
}

bool ticker_start(int64_t interval, struct error *error) {
    ticker.changed_at = clock_now(CLOCK_MONOTONIC);
    ticker.interval = interval;
    call();
    int problem =
        ticker.has_thread ? 0 : own_thread_start(&ticker.thread, "sampler wall", run, NULL);
    ticker.has_thread = problem == 0;
    return ticker.has_thread || fail(error, "cannot start a thread: %s", strerror(problem));
}

void ticker_halt(void) {
    ticker.interval = 0;
    call();
}

void ticker_stop(void) {
    ticker_halt();
    if (ticker.has_thread && pthread_join(ticker.thread, NULL) == 0)
        watch_end();
    ticker.has_thread = false;
}

void ticker_catch_up(void) {
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + CATCH_UP_PATIENCE;
    ticker.wants_catch_up = true;
    int number = call(), answered;
    while ((answered = ticker.answered_calls) < number && ticker.interval &&
           clock_now(CLOCK_MONOTONIC) < deadline)
        await_change(&ticker.answered_calls, answered, deadline);
}
