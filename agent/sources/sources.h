/* The table of sources, and what is done to all of them. Not signal-safe. */
#pragma once

#include "agent/capture/sample.h"
#include "agent/options/options.h"

#include <jni.h>

event_table source_event_type;

/* These three are for one thread at a time. */

/* Turns off, with a notice, the events that this JVM cannot give. Fails if none is left. */
bool sources_prepare(struct options *options, struct error *error);
/* Undoes that for a session that did not start. */
void sources_abandon(void);
/* Starts, changes and stops sources to fit what is `wanted`. */
bool sources_apply(const struct options *wanted, JNIEnv *jni, struct error *error);

/* For the drain thread: counts the weight of the samples that found no room in the lanes. */
void sources_record_dropped(void);

/* The rest is as in `struct source`. */
void sources_catch_up(bool is_jvm_ending);
void sources_halt(void);
void sources_record(const struct observation *observation);
size_t sources_collect(int64_t now);
int64_t sources_tick(int64_t now);
void sources_settle(void);
bool sources_count_without_samples(const struct options *options);
size_t sources_memory(void);
