#include "agent/base/budget.h"

#include <stdatomic.h>

enum {
    /* Of what the others leave. The rest is for them to grow into, and for writing a window. */
    WINDOW_PERCENT = 85,
    LEAST_FOR_WINDOWS = 256 << 10,
};

static atomic_size_t limit = 64 << 20;

void budget_set_limit(size_t bytes) {
    limit = bytes;
}

size_t budget_limit(void) {
    return limit;
}

size_t budget_for_windows(size_t others) {
    size_t whole = limit;
    return larger((whole - smaller(others, whole)) / 100 * WINDOW_PERCENT, LEAST_FOR_WINDOWS);
}
