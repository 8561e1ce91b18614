/* Accounts for the time that threads wait for locks. Not signal-safe.
 *
 * A thread walks its stack before it waits, while that delays nobody, and the drain thread counts
 * the time as it passes: a deadlock shows up too. Such walks are rationed. Beyond the ration, waits
 * are sampled as they end, by their length, when the walker's caches are warm. */
#pragma once

#include "agent/capture/sample.h"

#include <jvmti.h>

/* A wait in progress, in one word. 0 is none, and every other is odd. */
typedef uintptr_t wait_token;

void waits_set_threshold(int64_t threshold);

/* `lock_id` is as in `struct sample`. */
wait_token waits_begin(jvmtiEnv *jvmti, JNIEnv *jni, jobject lock, uint32_t lock_id);
void waits_end(jvmtiEnv *jvmti, JNIEnv *jni, wait_token token, jobject lock, uint32_t lock_id);

/* Ends every wait, for when their ends will not be heard of. Their tokens then have no effect. */
void waits_end_all(void);
bool waits_is_open(wait_token token);

/* The rest is for the drain thread. */

void waits_record(const struct observation *observation);

/* For a wait that was found by sampling, and comes with its weight and length. */
struct subject waits_record_sampled(const struct observation *observation);
/* It has been found again, and weighs `time` more. False if it needs a new row. */
bool waits_prolong(struct subject subject, int64_t until, int64_t time);

/* Counts the time that has passed, and has it blamed on the holders. */
void waits_count(int64_t now);
size_t waits_memory(void);
