/* Accounts for the time that threads wait for locks. Not signal-safe.
 *
 * A thread walks its stack before it waits, while that delays nobody, and the drain thread counts
 * the time as it passes: a deadlock shows up too. Such walks are rationed. Beyond the ration, waits
 * are sampled as they end, by their length, when the walker's caches are warm. */
#pragma once

#include "agent/capture/sample.h"

#include <jvmti.h>

enum wait_kind {
    WAIT_MONITOR,
    WAIT_PARK,
};

/* A wait in progress, in one word. 0 is none. */
typedef uintptr_t wait_token;

void waits_set_threshold(int64_t threshold);

wait_token waits_begin(jvmtiEnv *jvmti, JNIEnv *jni, enum wait_kind kind, jobject lock);
void waits_end(jvmtiEnv *jvmti, JNIEnv *jni, wait_token token, jobject lock);
enum wait_kind waits_kind(wait_token token);

/* Ends every wait, for when their ends will not be heard of. Their tokens then have no effect. */
void waits_end_all(void);
bool waits_is_open(wait_token token);

/* The rest is for the drain thread. */

/* Once the sample's stack has been recorded. */
void waits_observe(const struct sample *sample);

/* Counts the time that has passed. */
void waits_count(int64_t now);
size_t waits_memory(void);
