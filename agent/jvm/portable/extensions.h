/* What a JVM offers beside standard JVMTI. Not signal-safe. */
#pragma once

#include <jvmti.h>

/* NULL if this JVM has no such function. */
jvmtiExtensionFunction extension_function(jvmtiEnv *jvmti, const char *id);

/* A handle for dlsym() on libjvm, which stays loaded; or NULL. */
void *extension_library(void);
