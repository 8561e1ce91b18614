/* Puts a function of ours in front of one of the JDK's own native methods. Not signal-safe. */
#pragma once

#include "support/common.h"

#include <jni.h>

struct native_hook {
    const char *class_name; /* one that has registerNatives() */
    const char *method_name;
    const char *signature;
    void *replacement;
    void *_Atomic original;
};

/* For one thread at a time. It lasts; further calls do nothing. False if the JDK is built
 * otherwise. */
bool native_hook_install(struct native_hook *hook, JNIEnv *jni);

/* For the replacement: the function that it stands in front of. NULL if installing has failed. */
void *native_hook_original(const struct native_hook *hook);
