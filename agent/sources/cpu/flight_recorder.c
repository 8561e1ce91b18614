#include "agent/sources/cpu/flight_recorder.h"

#include "agent/jvm/backend.h"
#include "agent/jvm/jvm.h"
#include "agent/sources/cpu/timers.h"

enum {
    FIRST_JDK_WITH_CPU_SAMPLER = 25
};

static jvmtiEnv *_Atomic watcher;

void flight_recorder_stop_watching(void) {
    jvmtiEnv *jvmti = atomic_exchange(&watcher, NULL);
    if (!jvmti)
        return;
    timers_avoid_sigprof();
    if (!jvm_set_event(jvmti, JVMTI_EVENT_CLASS_LOAD, false))
        jvm_note_left_on("its reports of classes");
}

/* JFR loads this class before it can start a sampler. */
static void JNICALL on_class_load(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jclass class) {
    (void)jni, (void)thread;
    char *signature;
    if ((*jvmti)->GetClassSignature(jvmti, class, &signature, NULL) != JVMTI_ERROR_NONE)
        return;
    if (strcmp(signature, "Ljdk/jfr/internal/PlatformRecorder;") == 0)
        flight_recorder_stop_watching();
    (*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
}

void flight_recorder_make_way(void) {
    if (jvm_feature_version() < FIRST_JDK_WITH_CPU_SAMPLER)
        return;
    if (backend_jvm_flag("FlightRecorder")) {
        timers_avoid_sigprof();
        return;
    }
    /* No capability is asked for: any would make the JVM expect classes to be redefined. */
    const jvmtiEventCallbacks callbacks = {.ClassLoad = on_class_load};
    jvmtiEnv *jvmti = jvm_new_jvmti();
    watcher = jvmti;
    if (!jvmti ||
        (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) != JVMTI_ERROR_NONE ||
        !jvm_set_event(jvmti, JVMTI_EVENT_CLASS_LOAD, true))
        timers_avoid_sigprof();
}
