/* A session is one set of options, with its own profiles and its own store. Several run at once
 * over one set of timers. Any thread may call these functions, attached to the JVM or not, but no
 * signal handler. Sessions are named by number, because one can end at any time. */
#pragma once

#include "agent/profile/health.h"
#include "agent/store/store.h"

struct options;

enum {
    SESSION_LIMIT = 8
};

/* Takes the options over, even on failure. Returns the session's number, which is never reused, or
 * 0 with the reason. */
uint32_t session_start(struct options *options, struct error *error);

/* Writes what the session has so far, and goes on sampling. In a session with windows, this closes
 * the open one. Waits for the disk, for a bounded time. */
bool session_dump(uint32_t number, struct error *error);
bool session_dump_all(struct error *error);

/* Ends the session and writes its files. Waits for the disk, for a bounded time. If the session is
 * ending or has ended by other means, this waits for that, and succeeds. */
bool session_stop(uint32_t number, struct error *error);
bool session_stop_all(struct error *error);

/* The same, as the process ends: it leaves the JVM alone, and no session can start afterwards. */
void session_stop_for_exit(void);

/* Ends every session without writing its open profiles, because they cannot be trusted. */
void session_abandon_all(void);

struct session_status {
    uint32_t number;
    int64_t start; /* UTC */
    char options[1024];
    char events[32];        /* "cpu,alloc" */
    char destination[1024]; /* the first event's file, or the folder */
    struct health health;   /* since the session began, over all its events */
    struct store_health store;
};

struct agent_status {
    const char *backend;
    size_t threads;
    size_t own_memory;
    size_t session_count;
    struct session_status sessions[SESSION_LIMIT];
};

/* False if the agent does not answer. */
bool session_status(struct agent_status *status);
