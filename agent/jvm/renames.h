/* Keeps the thread table's names in step with Thread.setName(). Not signal-safe. */
#pragma once

#include <jni.h>

/* For one thread at a time. Further calls do nothing. */
void renames_follow(JNIEnv *jni);
