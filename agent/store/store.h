/* Takes a session's profiles to the disk. A writer thread does all the I/O, so no call here waits
 * for the disk without a bound. Not signal-safe. One thread at a time may checkpoint and finish;
 * any thread may ask for the health. */
#pragma once

#include "support/error.h"

struct profile;
struct store;

/* Copied by store_open(). */
struct store_config {
    const char *file; /* A pattern; NULL with `dir`, or for the default name. */
    const char *dir;
    int64_t loop;      /* The length of a window, or 0 for one profile and no journal. */
    uint64_t max_size; /* Retention in `dir`; 0 for no limit. */
    int64_t max_age;
    size_t queue_limit;        /* Memory for finished windows that wait for the disk. */
    const char *const *events; /* "cpu", "alloc"...; calls name an event by its index here. */
    size_t event_count;
};

/* Totals are since store_open(). */
struct store_health {
    uint64_t written_windows;
    uint64_t recovered_windows;
    uint64_t dropped_windows;
    uint64_t dropped_samples;
    size_t queued_windows;
    size_t memory;    /* Queued windows and journal state. */
    int64_t cpu_time; /* Of the writer thread. */
    bool failing;     /* The last write failed, or has not returned for seconds. */
    struct error last_error;
};

/* Fails, naming the path and the cause, if profiles cannot be written there. */
struct store *store_open(const struct store_config *config, struct error *error);

/* Queues what `profile` has gained since the last call, and its metadata, for the journal. Keep
 * the metadata's end and counters current. The profile is not used after the call returns. */
void store_checkpoint(struct store *store, size_t event, struct profile *profile);

/* Call before checkpointing a profile that replaces the open window's instead of extending it. */
void store_restart_journal(struct store *store, size_t event);

/* Ends the event's open window and takes ownership of `profile`. The store fills in the host, the
 * pid and the instance, and records what it had to drop before this window. */
void store_finish(struct store *store, size_t event, struct profile *profile);

void store_health(struct store *store, struct store_health *health);

/* Where the event's profile goes: the file, with its patterns filled in as for a window that
 * starts with the session, or the folder. Valid until store_close(). */
const char *store_destination(const struct store *store, size_t event);

/* Writes what is queued and releases the store. Gives up once the disk has made no progress for
 * two seconds, or at once in a forked child. Fails, having logged why, if a window is unwritten. */
bool store_close(struct store *store, struct error *error);
