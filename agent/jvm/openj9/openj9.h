/* The running OpenJ9 JVM, as far as the agent deals with it. No function is signal-safe. */
#pragma once

#include "agent/jvm/portable/async_walker.h"
#include "support/error.h"

bool openj9_is_running(jvmtiEnv *jvmti);

/* The 60 of 0.60.0, from the property java.vm.version; 0 if that names no release. */
int openj9_release(const char *vm_version);

/* What is known to go wrong with that release's asynchronous walker, or NULL. */
const char *openj9_async_hazard(int release);

/* Sets `async_walker`, from now until the JVM ends. Takes over the callbacks of `jvmti`. */
bool openj9_start_async(jvmtiEnv *jvmti, JNIEnv *jni, int release, struct error *error);

/* The JNIEnv of any platform thread, or 0. After openj9_start_async(). */
uintptr_t openj9_thread_env(jthread thread);
