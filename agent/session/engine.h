/* Follows the JVM's life, picks the back end, and turns sources on and off as sessions come and
 * go. Not signal-safe. */
#pragma once

#include "agent/options/options.h"

#include <jni.h>

struct engine_owner {
    void (*on_failure)(void); /* sampling has turned out not to work */
    void (*on_exit)(void);
};

/* Only the first call has an effect. */
bool engine_open(JavaVM *java_vm, enum backend_choice choice, const struct engine_owner *owner,
                 struct error *error);
/* As sources_prepare() and sources_abandon(), for any thread. */
bool engine_prepare(struct options *options, struct error *error);
void engine_abandon(void);
/* Makes the sampling fit the sessions. Before the JVM is live, that is put off until it is. */
bool engine_update(struct error *error);
/* Stops for good, without calling the JVM or waiting for it. */
void engine_halt(void);
