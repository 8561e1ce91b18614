/* Turns timers and JVMTI events on and off as sessions come and go. Not signal-safe. */
#pragma once

#include "agent/jvm/backend.h"

/* Call on each load of the agent; only the first has an effect. */
bool sampling_open(JavaVM *java_vm, enum backend_choice choice, struct error *error);

/* Makes the sampling fit the sessions. Before the JVM is live, that is put off until it is. */
bool sampling_update(struct error *error);

/* Stops for good, without calling the JVM or waiting for it. */
void sampling_halt(void);

/* NULL until sampling has begun. */
const struct backend *sampling_backend(void);
