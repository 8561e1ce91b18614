/* Not signal-safe. */
#pragma once

#include "walker/hotspot/layout.h"

#include <jni.h>

/* Learns how to read virtual threads from the heap, if this JVM has them. Where something is not
 * understood, their frozen frames are later reported as missing. May leave an exception pending,
 * and local references. */
void hotspot_find_java_fields(struct hotspot *vm, JNIEnv *jni);

struct container_layout;

/* What listing virtual threads takes; NULL if this JDK keeps them in a way that is not understood.
 * After calibration, and for one thread at a time. */
const struct container_layout *hotspot_containers(const struct hotspot *vm, JNIEnv *jni);
