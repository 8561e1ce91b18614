/* The events beside CPU time. Not signal-safe. */
#pragma once

#include "agent/demand.h"
#include "agent/recording.h"

#include <jni.h>

/* Turns off, with a warning, the events that this JVM cannot give. Fails if none is left. */
bool events_negotiate(struct options *options, struct error *error);

/* For one thread of the JVM at a time. */
bool events_apply(const struct demand *demand, JNIEnv *jni, struct error *error);

/* The rest is for the drain thread. */

/* In each round, once the lanes are empty. Returns how long it can be left alone. */
int64_t events_tick(struct recording *const recordings[SESSION_LIMIT]);

/* Counts what the event has held back, before the profile is used. */
void events_settle(enum event event, struct recorder *recorder);

typedef bool subject_test(uint32_t subject, uint32_t generation);

/* Tells whether the event will count a subject's stack again. */
subject_test *events_subject_test(enum event event);

size_t events_memory(void);
