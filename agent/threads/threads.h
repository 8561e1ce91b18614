/* Keeps the thread table in step with the process. Not signal-safe. */
#pragma once

#include "agent/jvm/backend.h"

/* Held for every change to the table, and to the threads' timers. */
void threads_lock(void);
void threads_unlock(void);

/* Gives up after a moment. The holder may be waiting for the JVM, which the drain thread and the
 * final write must never do. */
bool threads_try_lock(void);

/* Once, before the rest. */
bool threads_open(struct error *error);

/* From JVMTI's ThreadStart and ThreadEnd. */
void threads_joined_jvm(const struct backend *backend, jvmtiEnv *jvmti, JNIEnv *jni,
                        jthread java_thread);
void threads_left_jvm(const struct backend *backend, JNIEnv *jni);

/* Takes in the Java threads that are there already, and reads their names afresh. */
void threads_adopt_all(const struct backend *backend, jvmtiEnv *jvmti, JNIEnv *jni);

/* Reads the name of any platform thread afresh. */
void threads_renamed(const struct backend *backend, jvmtiEnv *jvmti, JNIEnv *jni,
                     jthread java_thread);

/* The calling thread's slot, or NULL. */
struct thread *threads_current(void);

/* The same, but makes one if need be, which lasts as long as the thread. */
struct thread *threads_keep_current(void);

/* Finds the threads that JVMTI does not announce, and drops those of them that have ended.
 * False if the list stayed locked. */
bool threads_scan(void);

/* Much cheaper than a scan: whether the kernel has as many threads as we know of, once those that
 * have ended are dropped. */
bool threads_are_all_known(void);

bool threads_has_ended(pid_t tid);

size_t threads_count(void);
size_t threads_memory(void);
