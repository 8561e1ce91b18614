/* Where a store's windows go. Not signal-safe. */
#pragma once

#include "agent/store/journal_file.h"
#include "agent/store/store.h"
#include "agent/store/stream.h"

struct target {
    char event[WINDOW_EVENT_SIZE];
    struct buffer pattern;    /* Prepared, and relative to the home; unused with dir=. */
    struct buffer first_path; /* For messages and the check at start-up. */
    struct stream stream;
};

struct destination {
    /* Absolute, and ending in `/`: dir=, or the folders of file= that every window shares.
     * Journals and partial files live here. */
    struct buffer home;
    bool is_folder;
    bool creates_home; /* At start-up; a home that is removed later is always made again. */
    unsigned fields;   /* enum pattern_field */
    struct target *targets;
    size_t target_count;

    /* For the thread that does the I/O. */
    bool takes_journals;
    bool reported_removal;
};

/* Does no I/O. `first` is the window that starts now. Needs destination_free() even on failure. */
bool destination_init(struct destination *destination, const struct store_config *config,
                      const struct window_id *first, struct error *error);
void destination_free(struct destination *destination);

/* The rest may wait for the disk, and set errno as well as `error`. */
bool destination_check(struct destination *destination, const struct window_id *first,
                       struct error *error);

/* Returns a descriptor of the home, which is made again if need be, or -1. */
int destination_open_home(struct destination *destination, struct error *error);
