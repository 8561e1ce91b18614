/* Which java.lang.Thread belongs to a slot of the thread table. Not signal-safe. */
#pragma once

#include "agent/threads/thread_table.h"

#include <jvmti.h>

/* With the thread list locked. `java_thread` may be NULL. */
void java_threads_set(struct thread *thread, JNIEnv *jni, jthread java_thread);

/* A local reference, or NULL if that thread has left. */
jthread java_threads_get(uint32_t number, pid_t tid, JNIEnv *jni);
