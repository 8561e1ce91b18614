/* Tells the locks of java.util.concurrent from the other things that threads park on. Not
 * signal-safe. */
#pragma once

#include "support/common.h"

#include <jni.h>

/* For one thread at a time, before the rest. Further calls do nothing. */
bool blockers_open(JNIEnv *jni);

/* A local reference to the lock for which the thread parks; NULL if it waits for anything else. */
jobject blockers_lock_of(JNIEnv *jni, jobject thread);
