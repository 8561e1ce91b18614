/* Where a store's windows go, and how each of their files gets there so that it appears under its
 * name only when whole. Not signal-safe. */
#pragma once

#include "agent/store/journal_file.h"
#include "agent/store/store.h"
#include "agent/store/stream.h"

#include <stdatomic.h>

/* One file of each window. */
struct target {
    char event[WINDOW_EVENT_SIZE]; /* Empty for a file of every event. */
    struct buffer pattern;         /* Prepared, and relative to the home; unused with dir=. */
    struct buffer first_path;      /* For messages and the check at start-up. */
    struct stream stream;
};

struct destination {
    /* Absolute, and ending in `/`: dir=, or the folders of file= that every window shares.
     * Journals and partial files live here. */
    struct buffer home;
    bool is_folder;
    bool creates_home; /* At start-up; a home that is removed later is always made again. */
    int64_t loop;
    unsigned fields;        /* enum pattern_field */
    struct target *targets; /* In the order of writing. */
    size_t target_count;

    /* For the thread that does the I/O. */
    bool takes_journals;
    bool reported_removal;
    atomic_bool is_syncing; /* For any thread. */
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

struct finished_window {
    const struct window_id *id;
    uint64_t number;
    const struct sample_log *log;
    struct journal_file *journal;
    uint64_t size; /* Grows by each file that is written. */
};

/* Succeeds at once if the log has nothing for the target. */
bool destination_write(struct destination *destination, struct target *target,
                       struct finished_window *window, struct error *error);
/* Once every file is written. The journal stays unless they are known to be on the disk. */
void destination_remove_journal(struct destination *destination, struct finished_window *window);
