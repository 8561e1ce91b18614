/* Writes a finished window, so that it appears under its name only when whole. Not signal-safe. */
#pragma once

#include "agent/store/destination.h"

struct delivery {
    size_t event;
    const struct window_id *id;
    uint64_t number;
    const struct profile *profile;
    struct journal_file *journal; /* Removed once the window is in place. */
    bool starts_writeback;        /* Shortens the time in which a power cut would empty the file. */
    uint64_t size;                /* Set on success. */
};

/* May wait for the disk. Sets errno as well as `error`. */
bool deliver(struct destination *destination, struct delivery *delivery, struct error *error);
