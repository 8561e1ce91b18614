/* Work on a whole folder, which other agents may share: recovery and retention. It touches nothing
 * but the files of windows. May wait for the disk. Not signal-safe. */
#pragma once

#include "support/error.h"

/* The work can be long, and must not hold up the journal or the exit. */
struct yield {
    /* Called between steps, to do what is more urgent. False ends the work early. */
    bool (*call)(void *context);
    void *context;
};

struct recovery_result {
    size_t recovered;
    size_t problems; /* Journals that were damaged, or that stay for a later attempt. */
    struct error last_problem;
};

/* Turns the journals of dead agents into windows, each exactly once, and removes the partial files
 * that they left. */
void recover_folder(int folder, const struct yield *yield, struct recovery_result *result);

struct retention {
    uint64_t max_size; /* 0 for no limit */
    int64_t max_age;   /* 0 for no limit */
    int64_t window_length;
    uint64_t size; /* What the last pass left. Add each window that is written. */
};

static inline bool retention_is_exceeded(const struct retention *retention) {
    return retention->max_size > 0 && retention->size > retention->max_size;
}

/* Deletes the oldest first, and .samples files before any collapsed one. The size limit spares the
 * windows that started last. */
void retention_apply(struct retention *retention, int folder, int64_t now,
                     const struct yield *yield);
