/* The events beside CPU time. Not signal-safe. */
#pragma once

#include "agent/session/recording.h"
#include "agent/sources/demand.h"

#include <jni.h>

/* Turns off, with a warning, the events that this JVM cannot give. Fails if none is left. */
bool events_negotiate(struct options *options, struct error *error);

/* For one thread of the JVM at a time. */
bool events_apply(const struct demand *demand, JNIEnv *jni, struct error *error);

/* Before a profile is written on request: waits a moment for news that is on its way. */
void events_catch_up(void);

/* From JVMTI's VMDeath, before the last profiles are written. */
void events_jvm_ends(void);

/* The rest is for the drain thread. */

/* Gives a sample to every session that wants it. */
void events_record(struct modules *modules, const struct observation *observation);

/* In each round, once the lanes are empty. Returns how long it can be left alone. */
int64_t events_tick(void);

/* Counts what the event has held back, before the profile is used. */
void events_settle(enum event event, struct recorder *recorder);

typedef bool subject_test(uint32_t subject, uint32_t generation);

/* Tells whether the event will count a subject's stack again. */
subject_test *events_subject_test(enum event event);

size_t events_memory(void);
