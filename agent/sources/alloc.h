/* JVMTI's sampled allocations, as estimates of bytes. Not signal-safe. */
#pragma once

#include "agent/sources/demand.h"

#include <jni.h>

/* False, with the reason, if this JVM cannot sample allocations for us. */
bool alloc_prepare(uint64_t interval, struct error *error);

/* Undoes alloc_prepare() for a session that did not start. */
void alloc_abandon(void);

bool alloc_apply(const struct demand *demand, struct error *error);
