#include "agent/session/throttle.h"
#include "support/clock.h"

#include "tests/unit/unit.h"

#define SHARE 0.1
#define PERIOD (5 * SECOND)

static struct throttle throttle;

static int set_up(void **state) {
    (void)state;
    throttle = (struct throttle){0};
    return 0;
}

/* At full pace the agent would take `cost` cores. Returns how many it took on average. */
static double run(double cost, double process_cores, int64_t length) {
    int64_t total = 0;
    for (int64_t time = 0; time < length; time += PERIOD) {
        int64_t own_time = (int64_t)(cost * (double)PERIOD) >> throttle.doublings;
        throttle_judge(
            &throttle, SHARE,
            (struct throttle_period){PERIOD, own_time, (int64_t)(process_cores * (double)PERIOD)});
        total += own_time;
    }
    return (double)total / (double)length;
}

static void a_short_run_gets_all_that_it_asks_for(void **state) {
    (void)state;
    run(0.25, 1, 30 * SECOND);
    assert_int_equal(throttle.doublings, 0);
}

static void the_share_is_of_the_process_or_of_one_core(void **state) {
    (void)state;
    run(0.09, 0.1, 3600 * SECOND);
    run(5, 64, 3600 * SECOND);
    assert_int_equal(throttle.doublings, 0);
    run(7, 64, 3600 * SECOND);
    assert_int_equal(throttle.doublings, 1);
}

static void a_costly_agent_keeps_to_its_share_and_later_recovers(void **state) {
    (void)state;
    double cost = run(0.9, 1, 3600 * SECOND);
    assert_true(cost > SHARE / 2 && cost < SHARE);
    assert_int_equal(throttle.doublings, 4);
    run(0.01, 1, 120 * SECOND);
    assert_int_equal(throttle.doublings, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_short_run_gets_all_that_it_asks_for, set_up),
        cmocka_unit_test_setup(the_share_is_of_the_process_or_of_one_core, set_up),
        cmocka_unit_test_setup(a_costly_agent_keeps_to_its_share_and_later_recovers, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
