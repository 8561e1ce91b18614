/* The JVMTI extension events for a virtual thread's getting on and off its carrier. Not
 * signal-safe. */
#pragma once

#include "support/common.h"

#include <jvmti.h>

typedef void JNICALL virtual_thread_callback(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread);

bool virtual_threads_exist(void);
bool virtual_threads_add_capability(jvmtiEnv *jvmti);

/* False if this JVM has no such events. */
bool virtual_threads_subscribe(jvmtiEnv *jvmti, virtual_thread_callback *on_mount,
                               virtual_thread_callback *on_unmount);

/* Switches both on or off. False if the JVM refuses. */
bool virtual_threads_report(jvmtiEnv *jvmti, bool is_on);
