/* Tells the thread table what the JVM knows: which threads are Java's, where their stacks are and
 * what they are called. Not signal-safe. */
#pragma once

#include "support/error.h"

#include <jni.h>

/* All are for one thread at a time, once there is a back end. */

/* Takes in the Java threads that are there, and from now on those that start. */
bool java_threads_follow(JNIEnv *jni, struct error *error);
/* Switches off all that java_threads_follow() and java_threads_want_names() have switched on. */
void java_threads_forget(JNIEnv *jni);
/* Whether their names are kept, and kept in step with Thread.setName(). */
void java_threads_want_names(JNIEnv *jni, bool are_wanted);

/* Call before allocations are sampled. What it switches on stays on. */
void java_threads_expect_allocation_samples(void);
