/* A session is one set of options, with its own window and its own store. Between session_begin()
 * and session_end() it belongs to the drain thread. Not signal-safe. */
#pragma once

#include "agent/profile/window.h"
#include "agent/store/store.h"
#include "agent/store/window_clock.h"

enum {
    SESSION_LIMIT = 8
};

/* What the whole agent has cost so far. Each session reports its part of the time. */
struct agent_cost {
    int64_t cpu_time;
    size_t memory;
};

struct session {
    uint32_t number;
    struct options options;
    struct window *window;
    struct store *store;
    struct window_clock clock;
    int64_t start;    /* UTC */
    int64_t deadline; /* on the steady clock; 0 for none */
    int64_t cost_at_start;
    int64_t cost_at_window_start;
    struct health earlier_windows;
    bool has_news; /* for the next checkpoint */
};

struct session_status {
    uint32_t number;
    int64_t start; /* UTC */
    char options[1024];
    char events[256];       /* "cpu,alloc" */
    char destination[1024]; /* the first event's file, or the folder */
    struct health health;   /* since the session began, over all its events */
    int64_t own_cpu_time;
    struct store_health store;
};

/* Takes the options over, even on failure. */
struct session *session_open(struct options *options, struct error *error);
/* Waits for the disk, for a bounded time, and frees the session. */
bool session_close(struct session *session, struct error *error);

void session_begin(struct session *session, struct agent_cost cost);
void session_checkpoint(struct session *session, struct agent_cost cost);
/* Hands the open window to the store, as ending at `end`. The clock has the next one's start. */
void session_rotate(struct session *session, struct agent_cost cost, int64_t end);
/* Hands over what there is so far: the open window, or without windows a copy of the profile. */
bool session_flush(struct session *session, struct agent_cost cost, struct error *error);
void session_end(struct session *session, struct agent_cost cost, bool keeps_window);

void session_describe(struct session *session, struct agent_cost cost,
                      struct session_status *status);
