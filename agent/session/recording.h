/* A session's options, open profiles, windows and store. From recording_begin() to
 * recording_finish() it belongs to the drain thread. */
#pragma once

#include "agent/profile/recorder.h"
#include "agent/session/session.h"
#include "agent/store/window_clock.h"

/* The state of the whole agent, which each session reports its part of. Counts only grow. */
struct vitals {
    const char *jvm;
    const char *backend;
    const char *bias;
    uint64_t dropped[EVENT_COUNT];
    uint64_t unweighted_walks;
    int64_t own_cpu_time;
    size_t own_memory;
};

struct recording {
    uint32_t number;
    struct options options;
    struct recorder *recorders[EVENT_COUNT]; /* NULL for events that are off */
    struct store *store;
    struct window_clock clock;
    int64_t start;    /* UTC */
    int64_t deadline; /* on the steady clock; 0 for none */
    struct vitals at_start;
    struct vitals at_window_start;
    struct health earlier_windows;
    bool has_news; /* for the next checkpoint */
};

const char *event_name(enum event event);

/* Takes the options over, even on failure. */
struct recording *recording_open(struct options *options, struct error *error);

/* Waits for the disk, for a bounded time, and frees the recording. */
bool recording_close(struct recording *recording, struct error *error);

void recording_begin(struct recording *recording, const struct vitals *vitals);
void recording_checkpoint(struct recording *recording, const struct vitals *vitals);

/* Hands the open profiles to the store, as ending at `end`. The clock has the next one's start. */
void recording_rotate(struct recording *recording, const struct vitals *vitals, int64_t end);

/* See session_dump(). */
bool recording_dump(struct recording *recording, const struct vitals *vitals, struct error *error);
void recording_finish(struct recording *recording, const struct vitals *vitals);

void recording_note_missing_timers(struct recording *recording, size_t count);
void recording_status(struct recording *recording, const struct vitals *vitals,
                      struct session_status *status);
size_t recording_memory(struct recording *recording);
