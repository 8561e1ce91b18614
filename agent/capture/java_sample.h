/* Samples that a thread takes of itself, from a JVMTI event or a native method. Not signal-safe. */
#pragma once

#include "agent/capture/sample.h"

#include <jvmti.h>

/* Sets the leaf to `class`. False if the sample was dropped. */
bool java_sample_take(jvmtiEnv *jvmti, JNIEnv *jni, struct sample sample, jclass class);

/* Uniform in [0, 1). For any thread. */
double java_sample_chance(void);
/* For the drain thread. Which of the JVM's stubs led to the event would only split a method's
 * counts by its tier. */
struct observation java_sample_without_stubs(const struct observation *observation);
