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
    bool is_installed;
};

/* These two are for one thread at a time, and do nothing if it is done already. False if the JDK is
 * built otherwise. Calls of the replacement can outlast the removal. */
bool native_hook_install(struct native_hook *hook, JNIEnv *jni);
void native_hook_remove(struct native_hook *hook, JNIEnv *jni);

/* For the replacement: the function that it stands in front of. NULL if installing has failed. */
void *native_hook_original(const struct native_hook *hook);
