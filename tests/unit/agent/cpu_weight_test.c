/* Runs the timer's arithmetic against a model of the kernel, which looks at timers on its tick. */
#include "agent/sources/cpu/cpu_weight.h"
#include "support/clock.h"
#include "support/hash.h"

#include "tests/unit/unit.h"

static int64_t random_below(int64_t limit) {
    static uint64_t counter;
    return (int64_t)(hash_word(hash_word(counter++)) % (uint64_t)limit);
}

static int64_t credit_for_one_thread(int64_t lifetime, int64_t interval, int64_t tick) {
    struct cpu_timer timer = {.interval = interval, .tick = tick, .phase = random_below(interval)};
    int64_t expiry = cpu_timer_first_expiry(&timer);
    int64_t credit = 0;
    for (int64_t now = random_below(tick); now < lifetime; now += tick) {
        if (now < expiry)
            continue;
        int overrun = (int)((now - expiry) / interval);
        int64_t next_expiry;
        credit += cpu_timer_weigh(&timer, overrun, false, &next_expiry);
        expiry = next_expiry ? now + next_expiry : expiry + (overrun + 1) * interval;
    }
    return credit;
}

static void threads_of_any_lifetime_get_their_due(void **state) {
    (void)state;
    const int64_t ticks[] = {1000, 4000, 10000};
    const int64_t intervals[] = {100, 1000, 3000, 4000, 10000, 25000};
    const int64_t lifetimes[] = {1000, 3000, 7000, 10000, 14000, 50000};
    const int threads = 200000;
    for (size_t i = 0; i < COUNT_OF(ticks) * COUNT_OF(intervals) * COUNT_OF(lifetimes); i++) {
        int64_t tick = ticks[i % COUNT_OF(ticks)] * MICROSECOND;
        int64_t interval = intervals[i / COUNT_OF(ticks) % COUNT_OF(intervals)] * MICROSECOND;
        int64_t lifetime = lifetimes[i / COUNT_OF(ticks) / COUNT_OF(intervals)] * MICROSECOND;
        int64_t count = threads * MILLISECOND / lifetime;
        int64_t credit = 0;
        for (int64_t thread = 0; thread < count; thread++)
            credit += credit_for_one_thread(lifetime, interval, tick);
        int64_t percent = 100 * credit / (count * lifetime);
        if (percent < 94 || percent > 105)
            fail_msg("%ld%% for %ld ns at an interval of %ld and a tick of %ld", percent, lifetime,
                     interval, tick);
    }
}

static void brief_threads_that_dodge_ticks_are_made_up_for(void **state) {
    (void)state;
    int64_t credit = 0;
    for (int thread = 0; thread < 10000; thread++) {
        struct cpu_timer timer = {.interval = 10 * MILLISECOND, .tick = 4 * MILLISECOND};
        int64_t next_expiry;
        if (random_below(30) == 0)
            credit += cpu_timer_weigh(&timer, 0, false, &next_expiry);
        cpu_timer_note_end(&timer, MILLISECOND);
    }
    assert_in_range(credit, 9700 * MILLISECOND, 10100 * MILLISECOND);
}

static void a_fork_that_keeps_restarting_gets_ever_more_time(void **state) {
    (void)state;
    struct cpu_timer timer = {.interval = MILLISECOND, .tick = MILLISECOND, .has_fired = true};
    int64_t pause;
    int64_t credit = cpu_timer_weigh(&timer, 0, true, &pause);
    assert_int_equal(pause, 0);

    int64_t elapsed = MILLISECOND;
    for (int restart = 0; restart < 10; restart++) {
        elapsed += pause ? pause : timer.interval;
        credit += cpu_timer_weigh(&timer, 0, true, &pause);
    }
    assert_true(pause >= SECOND);
    elapsed += pause;
    credit += cpu_timer_weigh(&timer, 0, false, &pause);
    assert_int_equal(pause, 0);
    assert_int_equal(credit, elapsed);
}

static void the_tick_is_the_coarse_clocks_except_under_gvisor(void **state) {
    (void)state;
    assert_int_equal(cpu_timer_tick(MILLISECOND), MILLISECOND);
    assert_int_equal(cpu_timer_tick(4 * MILLISECOND), 4 * MILLISECOND);
    assert_int_equal(cpu_timer_tick(1), 10 * MILLISECOND);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_of_any_lifetime_get_their_due),
        cmocka_unit_test(a_fork_that_keeps_restarting_gets_ever_more_time),
        cmocka_unit_test(brief_threads_that_dodge_ticks_are_made_up_for),
        cmocka_unit_test(the_tick_is_the_coarse_clocks_except_under_gvisor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
