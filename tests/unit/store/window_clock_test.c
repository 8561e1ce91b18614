#include "agent/store/window_clock.h"
#include "tests/unit/unit.h"

#define MINUTE (60 * SECOND)
#define NOON (INT64_C(1767355200) * SECOND)

static struct window_clock windows;
static struct instant now;

static void start(int64_t loop, int64_t utc) {
    now = (struct instant){utc, 77 * SECOND};
    window_clock_start(&windows, loop, now);
}

static void pass(int64_t time) {
    now.utc += time;
    now.steady += time;
}

/* Sleeps as the drain thread does, and returns how many checkpoints came first. */
static int run_to_rotation(void) {
    for (int checkpoints = 0;; checkpoints++) {
        int64_t wait = window_clock_wait(&windows, now);
        assert_in_range(wait, 0, CHECKPOINT_PERIOD);
        pass(wait + MICROSECOND);
        enum window_due due = window_clock_poll(&windows, now);
        assert_int_not_equal(due, WINDOW_DUE_NOTHING);
        if (due == WINDOW_DUE_ROTATION)
            return checkpoints;
    }
}

static void windows_are_aligned_and_adjacent(void **state) {
    (void)state;
    start(MINUTE, NOON + 17 * SECOND);
    assert_int_equal(window_clock_poll(&windows, now), WINDOW_DUE_NOTHING);
    assert_in_range(run_to_rotation(), 56, 58);
    for (int minute = 1; minute < 100; minute++) {
        assert_int_equal(windows.previous_end, NOON + minute * MINUTE);
        assert_int_equal(windows.start, windows.previous_end);
        assert_in_range(run_to_rotation(), 78, 80);
    }
}

static void a_step_ends_the_window_by_the_old_clock(void **state) {
    (void)state;
    static const int64_t steps[] = {-60 * MINUTE, -2 * SECOND, 2 * SECOND, 600 * MINUTE};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        start(MINUTE, NOON);
        pass(10 * SECOND);
        now.utc += steps[i];
        assert_int_equal(window_clock_end(&windows, now), NOON + 10 * SECOND);
        assert_int_equal(window_clock_wait(&windows, now), 0);
        assert_int_equal(window_clock_poll(&windows, now), WINDOW_DUE_ROTATION);
        assert_int_equal(windows.previous_end, NOON + 10 * SECOND);
        assert_int_equal(windows.start, now.utc);
        assert_in_range(run_to_rotation(), 1, 120);
        assert_int_equal(windows.start % MINUTE, 0);
    }
}

static void a_small_step_back_does_not_repeat_a_window(void **state) {
    (void)state;
    start(SECOND, NOON - 1);
    run_to_rotation();
    now.utc -= 700 * MILLISECOND;
    assert_int_equal(window_clock_end(&windows, now), NOON);
    run_to_rotation();
    assert_int_equal(windows.start, NOON + SECOND);
}

static void slew_never_adds_up_to_a_step(void **state) {
    (void)state;
    start(60 * MINUTE, NOON);
    for (int i = 0; i < 3000; i++) {
        pass(SECOND);
        now.utc += 50 * MILLISECOND;
        assert_int_equal(window_clock_poll(&windows, now), WINDOW_DUE_CHECKPOINT);
    }
}

static void a_stopped_process_rotates_once(void **state) {
    (void)state;
    start(MINUTE, NOON);
    pass(90 * MINUTE + SECOND);
    assert_int_equal(window_clock_poll(&windows, now), WINDOW_DUE_ROTATION);
    assert_int_equal(windows.start, NOON + 90 * MINUTE);
    assert_int_equal(window_clock_poll(&windows, now), WINDOW_DUE_NOTHING);
}

static void without_a_loop_nothing_is_due(void **state) {
    (void)state;
    start(0, NOON);
    pass(MINUTE);
    now.utc -= 60 * MINUTE;
    assert_int_equal(window_clock_poll(&windows, now), WINDOW_DUE_NOTHING);
    assert_int_equal(window_clock_wait(&windows, now), INT64_MAX);
    assert_int_equal(window_clock_end(&windows, now), NOON + MINUTE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(windows_are_aligned_and_adjacent),
        cmocka_unit_test(a_step_ends_the_window_by_the_old_clock),
        cmocka_unit_test(a_small_step_back_does_not_repeat_a_window),
        cmocka_unit_test(slew_never_adds_up_to_a_step),
        cmocka_unit_test(a_stopped_process_rotates_once),
        cmocka_unit_test(without_a_loop_nothing_is_due),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
