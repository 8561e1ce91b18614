/* Tells the thread table what the JVM knows: which threads are Java's, where their stacks are and
 * what they are called. Not signal-safe. */
#pragma once

#include "support/error.h"

#include <jni.h>

/* Both are for one thread at a time, once there is a back end. */

/* Takes in the Java threads that are there, and from now on those that start. */
bool java_threads_follow(JNIEnv *jni, struct error *error);
/* Whether their names are kept, and kept in step with Thread.setName(). */
void java_threads_want_names(JNIEnv *jni, bool are_wanted);
