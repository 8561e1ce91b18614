/* Follows sampled objects until the collector frees them. An object counts as live once it has
 * outlasted a collection: until then, garbage looks no different. Not signal-safe. */
#pragma once

#include "agent/profile/recorder.h"

#include <jni.h>

/* For one thread of the JVM at a time. Further calls do nothing. */
bool live_start(struct error *error);

/* Makes the object the sample's subject, if it is to be followed. */
void live_track(jobject object, struct sample *sample);

/* Waits a moment, if need be, for the news of the last collection. */
void live_catch_up(void);

/* As the JVM ends: looks which of the objects that no collection has judged can be reached. */
void live_judge_the_rest(void);

/* The rest is for the drain thread. */

void live_tick(int64_t now);

/* Sets the profile's counts to what is live now. */
void live_settle(struct recorder *recorder);

bool live_is_current(uint32_t subject, uint32_t generation);
size_t live_memory(void);
