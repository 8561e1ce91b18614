/* Which function a native method is bound to. Its name does not tell if the library has used
 * RegisterNatives. For any thread; not signal-safe. */
#pragma once

#include <jvmti.h>
#include <stdint.h>

/* Notes the bindings that are made from now on, if the JVM allows. Takes over the callbacks of
 * `jvmti`. */
void bindings_follow(jvmtiEnv *jvmti);

/* 0 if unknown. */
uintptr_t bindings_find(jmethodID method);
