/* The thread that empties the lanes into the sessions' windows, and tells when those end. Other
 * threads reach those only through drain_call(). Not signal-safe. */
#pragma once

#include "agent/session/session.h"

/* Starts the thread, unless it runs. `on_timeout` is called there once a session's time is up. */
bool drain_start(bool (*on_timeout)(uint32_t number), struct error *error);

bool drain_is_running(void);

typedef bool drain_task(void *argument, struct error *error);

/* Runs `task` on the drain thread, once that has read every sample taken so far. Fails if the task
 * does, or if the thread does not get to it within seconds. */
bool drain_call(drain_task *task, void *argument, struct error *error);

/* The rest is for tasks. */

/* SESSION_LIMIT places, NULL where vacant. */
struct session **drain_sessions(void);
struct agent_cost drain_cost(void);
