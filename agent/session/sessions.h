/* Starts and stops sessions. Several run at once over one set of sources. Any thread may call these
 * functions, attached to the JVM or not, but no signal handler. Sessions are named by number,
 * because one can end at any time. */
#pragma once

#include "agent/session/session.h"

#include <jni.h>

/* Call on each load of the agent, before the rest; only the first has an effect. */
bool sessions_open(JavaVM *java_vm, enum backend_choice backend, struct error *error);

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

struct agent_status {
    const char *backend;
    size_t threads;
    size_t own_memory;
    size_t session_count;
    struct session_status sessions[SESSION_LIMIT];
};

/* False if the agent does not answer. */
bool session_status(struct agent_status *status);
