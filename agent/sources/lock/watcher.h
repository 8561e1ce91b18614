/* The thread that looks at contended locks, and has their holders sampled. It is attached to the
 * JVM, and sleeps while nobody waits. For one thread at a time; not signal-safe. */
#pragma once

#include "support/error.h"

#include <jni.h>

/* Does nothing if it runs already. */
bool watcher_start(JNIEnv *jni, struct error *error);

/* Any thread may call this. It does not wait for the round in progress. */
void watcher_stop(void);
