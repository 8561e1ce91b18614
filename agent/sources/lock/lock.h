/* Hears when threads begin and end waiting for locks. Not signal-safe. */
#pragma once

#include "agent/sources/demand.h"

#include <jni.h>

/* For one thread at a time. */
bool lock_apply(const struct demand *demand, JNIEnv *jni, struct error *error);
