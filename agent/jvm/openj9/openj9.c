#include "agent/jvm/openj9/openj9.h"

#include "agent/jvm/jvm.h"
#include "agent/jvm/openj9/off_limits.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_TO_KEEP_METHOD_IDS = 44,
    FIRST_WITHOUT_LIVELOCK = 51,
};

static jvmtiEnv *async_jvmti;
static jvmtiExtensionFunction get_vm_thread;

bool openj9_is_running(jvmtiEnv *jvmti) {
    return jvm_extension(jvmti, "com.ibm.GetStackTraceExtended") != NULL;
}

int openj9_release(const char *vm_version) {
    static const char *const prefixes[] = {"openj9-0.", "v0."};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        const char *found = strstr(vm_version, prefixes[i]);
        if (found)
            return (int)strtol(found + strlen(prefixes[i]), NULL, 10);
    }
    return 0;
}

const char *openj9_async_hazard(int release) {
    if (release == 0)
        return "the asynchronous walker can hang the JVM before OpenJ9 0.51, and this "
               "build does not name its release";
    if (release < FIRST_WITHOUT_LIVELOCK)
        return "before OpenJ9 0.51, the asynchronous walker can hang the JVM in an endless loop";
    return NULL;
}

static bool is_reducing_signals(const char *argument) {
    return strcmp(argument, "-Xrs") == 0 || strcmp(argument, "-Xrs:sync") == 0;
}

/* These include the options from files and from the environment. */
static jobjectArray vm_arguments(JNIEnv *jni) {
    jclass vm = (*jni)->FindClass(jni, "com/ibm/oti/vm/VM");
    jmethodID get =
        vm ? (*jni)->GetStaticMethodID(jni, vm, "getVMArgs", "()[Ljava/lang/String;") : NULL;
    jobjectArray arguments = get ? (*jni)->CallStaticObjectMethod(jni, vm, get) : NULL;
    return jvm_failed(jni) ? NULL : arguments;
}

/* The walker survives its own faults through the JVM's handler, and asserts that there is one. */
static bool handles_faults(JNIEnv *jni) {
    jobjectArray arguments = vm_arguments(jni);
    bool handles = arguments != NULL;
    for (jsize i = 0; handles && i < (*jni)->GetArrayLength(jni, arguments); i++) {
        jstring argument = (*jni)->GetObjectArrayElement(jni, arguments, i);
        const char *text = argument ? (*jni)->GetStringUTFChars(jni, argument, NULL) : NULL;
        handles = text && !is_reducing_signals(text);
        if (text)
            (*jni)->ReleaseStringUTFChars(jni, argument, text);
        (*jni)->DeleteLocalRef(jni, argument);
    }
    return !jvm_failed(jni) && handles;
}

bool openj9_start_async(jvmtiEnv *jvmti, JNIEnv *jni, int release, struct error *error) {
    /* OpenJ9 is many libraries, and JVMTI is not in the one that has the walker. */
    void *library = dlopen("libjvm.so", RTLD_LAZY | RTLD_NOLOAD);
    async_walk_function *walker = library ? dlsym(library, "AsyncGetCallTrace") : NULL;
    async_jvmti = jvmti;
    get_vm_thread = jvm_extension(jvmti, "com.ibm.GetJ9vmThread");
    if (!walker || !get_vm_thread || (release != 0 && release < FIRST_TO_KEEP_METHOD_IDS))
        return fail(error, "backend=openj9 needs OpenJ9 0.44; use backend=portable");
    if (!off_limits_find())
        return fail(error, "backend=openj9 cannot list the JVM's libraries; use backend=portable");
    if (!handles_faults(jni))
        return fail(error, "backend=openj9 cannot run with -Xrs; use backend=portable");
    if (!async_walker_start(walker, jvmti, jni))
        return fail(error, "backend=openj9 needs class events, which this JVM refuses");
    return true;
}

/* A JNIEnv is the start of OpenJ9's own thread structure. */
uintptr_t openj9_thread_env(jthread thread) {
    void *env = NULL;
    return get_vm_thread(async_jvmti, thread, &env) == JVMTI_ERROR_NONE ? (uintptr_t)env : 0;
}
