/* The thread that empties the lanes into the sessions' profiles, and keeps their windows. Other
 * threads reach those only through drain_call(). Not signal-safe. */
#pragma once

#include "agent/jvm/backend.h"
#include "agent/session/recording.h"

/* Starts the thread, unless it runs. `on_timeout` is called there once a session's time is up. */
bool drain_start(bool (*on_timeout)(uint32_t number), struct error *error);

bool drain_is_running(void);

typedef bool drain_task(void *argument, struct error *error);

/* Runs `task` on the drain thread, once that has read every sample taken so far. Fails if the task
 * does, or if the thread does not get to it within seconds. */
bool drain_call(drain_task *task, void *argument, struct error *error);

/* The rest is for tasks. */

/* SESSION_LIMIT places, NULL where vacant. */
struct recording **drain_recordings(void);
struct vitals drain_vitals(void);
bool drain_use_backend(const struct backend *backend, const char *jvm, struct error *error);
