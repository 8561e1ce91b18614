#include "agent/sources/cpu/cpu_weight.h"

#include "support/clock.h"

#include <sys/syscall.h>
#include <unistd.h>

#define LONGEST_FORK_PAUSE (60 * SECOND)

enum {
    /* Both in first samples. */
    LONGEST_BRIEF_LIFE = 4,
    LARGEST_DEBT = 32,
};

static _Atomic int64_t debt_to_brief_threads;

HOT_DATA struct process_timer process_timer = {.id = NO_TIMER};

atomic_bool signal_queue_was_full;

int64_t cpu_timer_first_expiry(const struct cpu_timer *timer) {
    return timer->phase / timer->tick * timer->tick + 1;
}

static int64_t weigh_first(const struct cpu_timer *timer, int overrun, int64_t *next_expiry) {
    /* Up to a tick of lateness is only the wait for the tick, which the weight includes. */
    int64_t excess = overrun * timer->interval - timer->tick;
    if (excess < 0)
        excess = 0;
    if (timer->interval <= timer->tick)
        return timer->tick + excess;
    /* Now that the tick's phase is known, give back what the rounding took. */
    *next_expiry = timer->phase % timer->tick + timer->interval - timer->tick;
    return timer->interval + excess;
}

/* A fork that takes longer than the interval would never end. Threads are made by the same system
 * call, so the first time is taken for chance. */
static void make_way_for_fork(struct cpu_timer *timer, int64_t weight, int64_t *next_expiry) {
    if (timer->fork_pause == 0) {
        timer->fork_pause = weight;
        return;
    }
    if (timer->fork_pause < LONGEST_FORK_PAUSE)
        timer->fork_pause = 2 * (timer->fork_pause > weight ? timer->fork_pause : weight);
    *next_expiry = timer->fork_pause;
    timer->owed = timer->fork_pause - timer->interval;
}

static int64_t usual_first_weight(const struct cpu_timer *timer) {
    return timer->interval > timer->tick ? timer->interval : timer->tick;
}

void cpu_timer_note_end(const struct cpu_timer *timer, int64_t cpu_time) {
    int64_t life = cpu_time - timer->started_at;
    int64_t error = life - timer->credited;
    int64_t limit = LARGEST_DEBT * usual_first_weight(timer);
    if (life > 0 && life <= LONGEST_BRIEF_LIFE * usual_first_weight(timer) &&
        (error > 0 ? debt_to_brief_threads < limit : debt_to_brief_threads > -limit))
        debt_to_brief_threads += error;
}

/* Whole intervals, so that counts need no rounding. It is at least -`weight`. */
static int64_t take_debt(const struct cpu_timer *timer, int64_t weight) {
    int64_t debt = debt_to_brief_threads;
    int64_t share = (debt < -weight ? -weight : debt) / timer->interval * timer->interval;
    return share && atomic_compare_exchange_strong(&debt_to_brief_threads, &debt, debt - share)
               ? share
               : 0;
}

HOT_CODE int64_t cpu_timer_weigh(struct cpu_timer *timer, int overrun, bool is_forking,
                                 int64_t *next_expiry) {
    *next_expiry = 0;
    int64_t weight = LIKELY(timer->has_fired) ? (1 + (int64_t)overrun) * timer->interval
                                              : weigh_first(timer, overrun, next_expiry);
    int64_t owed = timer->owed + (timer->has_fired ? 0 : take_debt(timer, weight));
    timer->credited += weight;
    timer->has_fired = true;
    timer->owed = 0;
    if (UNLIKELY(is_forking))
        make_way_for_fork(timer, weight, next_expiry);
    else
        timer->fork_pause = 0;
    return weight + owed;
}

bool cpu_timer_set(int id, int64_t next_expiry, int64_t interval) {
    struct kernel_time setting[] = {to_kernel_time(interval), to_kernel_time(next_expiry)};
    return syscall(SYS_timer_settime, id, 0, setting, NULL) == 0;
}

int cpu_timer_expire(struct cpu_timer *timer, int64_t cpu_time) {
    if (cpu_time < timer->expiry)
        return -1;
    int64_t overrun = (int64_t)smaller((cpu_time - timer->expiry) / timer->interval, INT32_MAX);
    timer->expiry += (overrun + 1) * timer->interval;
    return (int)overrun;
}
