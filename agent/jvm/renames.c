#include "agent/jvm/renames.h"

#include "agent/jvm/jvm.h"
#include "agent/jvm/native_hook.h"
#include "agent/session/sampling.h"
#include "agent/threads/threads.h"

typedef void JNICALL set_name_function(JNIEnv *jni, jthread thread, jstring name);
static set_name_function on_set_name;

static struct native_hook hook = {.class_name = "java/lang/Thread",
                                  .method_name = "setNativeName",
                                  .signature = "(Ljava/lang/String;)V",
                                  .replacement = (void *)on_set_name};

static void JNICALL on_set_name(JNIEnv *jni, jthread thread, jstring name) {
    threads_renamed(sampling_backend(), jvm_jvmti(), jni, thread);
    set_name_function *original = (set_name_function *)native_hook_original(&hook);
    if (original)
        original(jni, thread, name);
}

void renames_follow(JNIEnv *jni) {
    if (!native_hook_install(&hook, jni))
        log_info("on this JVM, threads keep the names that they had when they were first seen");
}
