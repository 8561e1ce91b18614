/* Tells `deadlock` who has long been waiting for whom. For the watcher; not signal-safe. */
#pragma once

#include "support/common.h"

#include <jni.h>

/* Takes in the threads that were waiting before anybody listened. */
void long_waits_begin(JNIEnv *jni);
/* Once in each of deadlock's periods. False if it can rest until a wait begins. */
bool long_waits_report(JNIEnv *jni, int64_t now);
void long_waits_end(JNIEnv *jni);
