/* Keeps a folder's finished windows within a size and an age. Touches nothing else. May wait for
 * the disk. Not signal-safe. */
#pragma once

#include "agent/store/chore.h"

struct retention {
    uint64_t max_size; /* 0 for no limit */
    int64_t max_age;   /* 0 for no limit */
    int64_t window_length;
    uint64_t size; /* What the last pass left. Add each window that is written. */
};

static inline bool retention_is_exceeded(const struct retention *retention) {
    return retention->max_size > 0 && retention->size > retention->max_size;
}

/* Deletes the oldest windows first. The size limit spares those that started last. */
void retention_apply(struct retention *retention, int folder, int64_t now,
                     const struct chore *chore);
