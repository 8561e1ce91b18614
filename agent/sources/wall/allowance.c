#include "agent/sources/wall/allowance.h"

#include "support/clock.h"

#define USUAL_INTERVAL (50 * MILLISECOND)

enum {
    PER_TICK = 900,
    LARGEST_SCALE = 4,
    TICKS_SAVED = 32,
    FEWEST_SIGNALS = 10,
    MOST_SIGNALS = 256,
};

static struct {
    int64_t scale;
    int64_t savings;
} allowance;

static int64_t most_savings(void) {
    return allowance.scale * PER_TICK * TICKS_SAVED;
}

void allowance_renew(int64_t interval) {
    allowance.scale = later(sooner(interval / USUAL_INTERVAL, LARGEST_SCALE), 1);
    allowance.savings = later(allowance.savings, -most_savings()) + allowance.scale * PER_TICK;
    allowance.savings = sooner(allowance.savings, most_savings());
}

void allowance_fill(void) {
    allowance.savings = most_savings();
}

void allowance_pay(enum price price) {
    allowance.savings -= price;
}

size_t allowance_scale(void) {
    return (size_t)allowance.scale;
}

bool allowance_is_ample(void) {
    return allowance.savings > most_savings() / 2;
}

bool allowance_is_overdrawn(void) {
    return allowance.savings < 0;
}

size_t allowance_signals(void) {
    return (size_t)later(sooner(allowance.savings / SIGNAL_PRICE, MOST_SIGNALS), FEWEST_SIGNALS);
}
