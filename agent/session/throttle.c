#include "agent/session/throttle.h"

#include "agent/base/notices.h"
#include "agent/base/own_thread.h"
#include "agent/session/engine.h"
#include "agent/sources/sources.h"
#include "support/clock.h"

#include <stdatomic.h>

/* The share of this much time may be overdrawn, so that a short run gets all that it asks for. */
#define GRACE (60 * SECOND)
#define SHORTEST_PERIOD (SECOND / 2)

enum {
    MOST_DOUBLINGS = 8,
    /* A rate of 0 asks for everything. Doubling then starts from this part of the default. */
    FINEST_PART = 64,
};

static _Atomic double wanted_share;
static atomic_uint wanted_doublings;

/* The drain thread's. */
static struct {
    struct throttle throttle;
    struct throttle_period at_last_look;
} watch;

bool throttle_judge(struct throttle *throttle, double share, struct throttle_period period) {
    unsigned before = throttle->doublings;
    if (share == 0) {
        *throttle = (struct throttle){0};
        return before != 0;
    }
    /* A process that is mostly idle counts as using one core. */
    double allowed = share * (double)larger(period.process_time, period.length);
    int64_t most_debt = (int64_t)(allowed / (double)period.length * (double)GRACE);
    int64_t excess = period.own_time - (int64_t)allowed;
    throttle->debt += excess;
    if (throttle->debt >= most_debt) {
        throttle->debt = most_debt;
        for (double cost = (double)period.own_time;
             cost > allowed && throttle->doublings < smaller(before + 4, MOST_DOUBLINGS); cost /= 2)
            throttle->doublings++;
    } else if (throttle->debt <= 0) {
        throttle->debt = 0;
        throttle->doublings -= before > 0 && 2 * (double)period.own_time < allowed;
    }
    return throttle->doublings != before;
}

static void *restart_sources(void *unused) {
    struct error error;
    if (!engine_update(&error))
        log_warn("cannot change the rate of sampling: %s", error.text);
    return unused;
}

/* Restarting sources calls the JVM, which the drain thread must not. */
static bool set_pace(unsigned doublings) {
    unsigned before = atomic_exchange(&wanted_doublings, doublings);
    pthread_t thread;
    if (own_thread_start(&thread, "sampler pace", restart_sources, NULL) != 0) {
        wanted_doublings = before;
        return false;
    }
    pthread_detach(thread);
    if (doublings)
        notice_raise("cpulimit", LOG_LEVEL_WARN,
                     "the agent took more than cpulimit=%g%% of the CPU, so it samples %u times "
                     "less often; totals stay right",
                     100 * wanted_share, 1U << doublings);
    else
        notice_withdraw("cpulimit");
    return true;
}

void throttle_watch(int64_t now, int64_t own_time) {
    struct throttle_period last = watch.at_last_look;
    if (now - last.length < SHORTEST_PERIOD)
        return;
    int64_t process_time = clock_now(CLOCK_PROCESS_CPUTIME_ID);
    watch.at_last_look = (struct throttle_period){now, own_time, process_time};
    /* With no session left, the engine has gone back to full pace. */
    if (watch.throttle.doublings != wanted_doublings)
        watch.throttle = (struct throttle){0};
    struct throttle judged = watch.throttle;
    struct throttle_period period = {now - last.length, own_time - last.own_time,
                                     process_time - last.process_time};
    if (last.length &&
        (!throttle_judge(&judged, wanted_share, period) || set_pace(judged.doublings)))
        watch.throttle = judged;
}

void throttle_apply(struct options *demand) {
    wanted_share = demand->cpu_limit < 1 ? demand->cpu_limit : 0;
    if (wanted_share == 0 && atomic_exchange(&wanted_doublings, 0))
        notice_withdraw("cpulimit");
    unsigned doublings = wanted_doublings;
    const struct event_type *type;
    for (unsigned event = 0; doublings && (type = source_event_type(event)); event++) {
        int64_t *rate = &demand->events[event].rate;
        int64_t finest = *rate ? *rate : type->default_rate / FINEST_PART;
        /* The JVM takes a size as an int. */
        int64_t most = type->rate_kind == RATE_TIME ? 10 * SECOND : INT32_MAX;
        if (type->rate_kind != RATE_NONE && finest < most)
            *rate = finest > most >> doublings ? most : finest << doublings;
    }
}
