/* The part of `wall` that counts virtual threads which are on no carrier. Not signal-safe. */
#pragma once

#include "support/common.h"

#include <jni.h>

/* As the members of `struct source` that are named alike. */
void unmounted_start(JNIEnv *jni, int64_t interval);
void unmounted_stop(void);
int64_t unmounted_tick(int64_t now);
size_t unmounted_memory(void);
