/* An agent that prints the library of each function that park() or setNativeName() is bound to. */
#include <dlfcn.h>
#include <jvmti.h>
#include <stdio.h>
#include <string.h>

static void JNICALL on_bind(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jmethodID method,
                            void *function, void **replacement) {
    (void)jni, (void)thread, (void)replacement;
    char *name;
    Dl_info library;
    if ((*jvmti)->GetMethodName(jvmti, method, &name, NULL, NULL) != JVMTI_ERROR_NONE)
        return;
    if ((strcmp(name, "park") == 0 || strcmp(name, "setNativeName") == 0) &&
        dladdr(function, &library))
        dprintf(1, "bound %s to %s\n", name, basename(library.dli_fname));
    (*jvmti)->Deallocate(jvmti, (unsigned char *)name);
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *java_vm, char *options, void *reserved) {
    (void)options, (void)reserved;
    jvmtiEnv *jvmti;
    const jvmtiCapabilities capabilities = {.can_generate_native_method_bind_events = 1};
    const jvmtiEventCallbacks callbacks = {.NativeMethodBind = on_bind};
    return (*java_vm)->GetEnv(java_vm, (void **)&jvmti, JVMTI_VERSION_1_2) ||
           (*jvmti)->AddCapabilities(jvmti, &capabilities) ||
           (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) ||
           (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_NATIVE_METHOD_BIND,
                                              NULL);
}
