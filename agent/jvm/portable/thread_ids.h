/* Finds the kernel's id of a Java thread, which standard JVMTI does not give. Not signal-safe. */
#pragma once

#include "support/common.h"

#include <jvmti.h>
#include <sys/types.h>

struct thread_ids;
struct vm_structs;

/* `structs` may be NULL. NULL if out of memory. */
struct thread_ids *thread_ids_new(jvmtiEnv *jvmti, JNIEnv *jni, const struct vm_structs *structs);
void thread_ids_free(struct thread_ids *ids);

/* 0 if the thread is not running, or cannot be told from another. */
pid_t thread_ids_find(struct thread_ids *ids, JNIEnv *jni, jthread thread);

/* The JNIEnv of one of HotSpot's platform threads, or 0. */
uintptr_t thread_ids_hotspot_env(const struct thread_ids *ids, JNIEnv *jni, jthread thread);
