/* Whether the JVM has virtual threads, and JVMTI's leave to deal with them. Not signal-safe. */
#pragma once

#include "support/common.h"

#include <jvmti.h>

bool virtual_threads_exist(void);
bool virtual_threads_add_capability(jvmtiEnv *jvmti);
