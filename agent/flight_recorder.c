#include "agent/flight_recorder.h"

#include "agent/backend.h"
#include "agent/jvm.h"
#include "agent/timers.h"

enum {
    FIRST_JDK_WITH_CPU_SAMPLER = 25
};

/* JFR binds its native methods before it can start a sampler, and few others are ever bound. */
static void JNICALL on_bind(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jmethodID method,
                            void *address, void **new_address) {
    (void)thread, (void)address, (void)new_address;
    jclass class;
    char *signature = NULL;
    if (!jni || (*jvmti)->GetMethodDeclaringClass(jvmti, method, &class) != JVMTI_ERROR_NONE)
        return;
    (*jvmti)->GetClassSignature(jvmti, class, &signature, NULL);
    if (signature && strcmp(signature, "Ljdk/jfr/internal/JVM;") == 0) {
        jvm_set_event(jvmti, JVMTI_EVENT_NATIVE_METHOD_BIND, false);
        timers_avoid_sigprof();
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
    (*jni)->DeleteLocalRef(jni, class);
}

void flight_recorder_make_way(void) {
    if (jvm_feature_version() < FIRST_JDK_WITH_CPU_SAMPLER)
        return;
    if (backend_jvm_flag("FlightRecorder")) {
        timers_avoid_sigprof();
        return;
    }
    const jvmtiCapabilities capabilities = {.can_generate_native_method_bind_events = 1};
    const jvmtiEventCallbacks callbacks = {.NativeMethodBind = on_bind};
    jvmtiEnv *jvmti = jvm_new_jvmti();
    if (jvmti && jvm_subscribe(jvmti, &capabilities, &callbacks))
        jvm_set_event(jvmti, JVMTI_EVENT_NATIVE_METHOD_BIND, true);
}
