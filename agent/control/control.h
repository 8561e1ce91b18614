/* Lets the `sampler` command start, watch and stop sessions, on a thread for each caller.
 * admission.h says who gets in. Not signal-safe. */
#pragma once

#include "support/error.h"

/* Waits for the command from now on, on a thread that sleeps until one comes. Further calls do
 * nothing. A failure is only logged, as the command can still come through the JVM's attach
 * mechanism. */
void control_listen(void);

/* Calls the command that waits at the socket `path`, and serves it on a new thread. */
bool control_connect(const char *path, struct error *error);

/* Logs a line for each session, whatever the log's level. */
bool control_log_status(struct error *error);
