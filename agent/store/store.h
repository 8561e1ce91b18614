/* Takes a session's logs to the disk, a window at a time. A writer thread does all the I/O, so no
 * call here waits for the disk without a bound. Not signal-safe. One thread at a time may
 * checkpoint and finish; any thread may ask for the health. */
#pragma once

#include "support/error.h"

struct sample_log;
struct store;

/* Copied by store_open(). */
struct store_config {
    const char *file; /* A pattern; NULL with `dir`, or for the default name. */
    const char *dir;
    int64_t loop;      /* The length of a window, or 0 for one profile and no journal. */
    uint64_t max_size; /* Retention in `dir`; 0 for no limit. */
    int64_t max_age;
    size_t queue_limit;        /* Memory for finished windows that wait for the disk. */
    const char *const *events; /* Those that get files of their own, as the logs name them. */
    size_t event_count;
};

/* Totals are since store_open(). */
struct store_health {
    uint64_t written_windows;
    uint64_t recovered_windows;
    uint64_t dropped_windows;
    uint64_t dropped_samples;
    size_t queued_windows;
    size_t memory;         /* Queued windows and journal state. */
    size_t writing_memory; /* On top of that, while a window is being written. */
    int64_t cpu_time;      /* Of the writer thread. */
    bool failing;          /* The last write failed, or has not returned for seconds. */
    struct error last_error;
};

/* Fails, naming the path and the cause, if profiles cannot be written there. */
struct store *store_open(const struct store_config *config, struct error *error);

/* Queues what has changed in `log` since the last call for the journal. Keep the metadata's end and
 * counters current. The log is not used after the call returns. */
void store_checkpoint(struct store *store, struct sample_log *log);

/* Ends the open window, takes ownership of `log` and closes its rows. The store fills in the host,
 * the pid and the instance, and records what it had to drop before this window. */
void store_finish(struct store *store, struct sample_log *log);

void store_health(struct store *store, struct store_health *health);

/* Where the windows go: the first event's file, with its patterns filled in as for a window that
 * starts with the session, or the folder. Valid until store_close(). */
const char *store_destination(const struct store *store);

/* Writes what is queued and releases the store. Gives up once the disk has made no progress for
 * two seconds, or ten in a sync, or at once in a forked child. Fails, having logged why, if a
 * window is unwritten. */
bool store_close(struct store *store, struct error *error);
