/* A session is one set of options, with its own profiles and its own store. Several run at once
 * over one set of timers. Any thread may call these functions, attached to the JVM or not, but no
 * signal handler. Sessions are named by number, because one can end at any time. */
#pragma once

#include "support/error.h"
#include "walker/walk_end.h"

struct options;
struct profile;

enum {
    SESSION_LIMIT = 8
};

/* Takes the options over, even on failure. Returns the session's number, which is never reused, or
 * 0 with the reason. */
uint32_t session_start(struct options *options, struct error *error);

/* Writes what the session has so far, and goes on sampling. In a session with windows, this closes
 * the open one. Waits for the disk, for a bounded time. */
bool session_dump(uint32_t number, struct error *error);

/* Ends the session and writes its files. Waits for the disk, for a bounded time. */
bool session_stop(uint32_t number, struct error *error);

/* Counts since the session began. */
struct health {
    uint64_t samples;
    uint64_t dropped;
    uint64_t shortened; /* samples whose stack was cut to stay under the memory limit */
    uint64_t incomplete;
    uint64_t incomplete_by_reason[WALK_END_COUNT];
    uint64_t threads_without_timer;
    int64_t own_cpu_time;
};

struct session_status {
    uint32_t number;
    int64_t start; /* UTC */
    char options[1024];
    struct health health;
};

struct agent_status {
    const char *backend;
    size_t threads;
    size_t own_memory;
    size_t session_count;
    struct session_status sessions[SESSION_LIMIT];
};

void session_status(struct agent_status *status);
