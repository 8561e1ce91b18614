#include "agent/store/window_clock.h"

/* Smaller changes of the offset are slew, or a delay between the readings of the two clocks. */
#define SMALLEST_STEP SECOND

static int64_t boundary_before(const struct window_clock *clock, int64_t utc) {
    return utc - utc % clock->loop;
}

static int64_t deadline(const struct window_clock *clock) {
    return boundary_before(clock, clock->start) + clock->loop;
}

static bool has_stepped(const struct window_clock *clock, struct instant now) {
    int64_t change = now.utc - now.steady - clock->utc_offset;
    return change >= SMALLEST_STEP || change <= -SMALLEST_STEP;
}

void window_clock_start(struct window_clock *clock, int64_t loop, struct instant now) {
    *clock = (struct window_clock){.start = now.utc,
                                   .loop = loop,
                                   .utc_offset = now.utc - now.steady,
                                   .next_checkpoint = now.steady + CHECKPOINT_PERIOD};
}

int64_t window_clock_end(const struct window_clock *clock, struct instant now) {
    int64_t end = has_stepped(clock, now) ? now.steady + clock->utc_offset : now.utc;
    return end > clock->start ? end : clock->start;
}

enum window_due window_clock_poll(struct window_clock *clock, struct instant now) {
    if (clock->loop == 0)
        return WINDOW_DUE_NOTHING;
    enum window_due due = WINDOW_DUE_ROTATION;
    if (has_stepped(clock, now)) {
        clock->previous_end = window_clock_end(clock, now);
        clock->start = now.utc;
    } else if (now.utc >= deadline(clock)) {
        clock->previous_end = clock->start = boundary_before(clock, now.utc);
    } else {
        due = now.steady >= clock->next_checkpoint ? WINDOW_DUE_CHECKPOINT : WINDOW_DUE_NOTHING;
    }
    clock->utc_offset = now.utc - now.steady;
    if (due != WINDOW_DUE_NOTHING)
        clock->next_checkpoint = now.steady + CHECKPOINT_PERIOD;
    return due;
}

int64_t window_clock_wait(const struct window_clock *clock, struct instant now) {
    if (clock->loop == 0)
        return INT64_MAX;
    int64_t to_rotation = deadline(clock) - now.utc;
    int64_t to_checkpoint = clock->next_checkpoint - now.steady;
    int64_t wait = to_rotation < to_checkpoint ? to_rotation : to_checkpoint;
    return wait < 0 || has_stepped(clock, now) ? 0 : wait;
}
