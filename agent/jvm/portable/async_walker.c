#include "agent/jvm/portable/async_walker.h"

#include "agent/jvm/jvm.h"

/* A method that has no id yet has no name, and on OpenJ9 fails the whole walk. */
static void make_method_ids(jvmtiEnv *jvmti, jclass class) {
    jint count;
    jmethodID *methods;
    if ((*jvmti)->GetClassMethods(jvmti, class, &count, &methods) == JVMTI_ERROR_NONE)
        jvmti_free(jvmti, methods);
}

static bool make_all_method_ids(jvmtiEnv *jvmti, JNIEnv *jni) {
    jint count;
    jclass *classes;
    if ((*jvmti)->GetLoadedClasses(jvmti, &count, &classes) != JVMTI_ERROR_NONE)
        return false;
    if ((*jni)->EnsureLocalCapacity(jni, count + 16) != JNI_OK)
        (*jni)->ExceptionClear(jni);
    for (jint i = 0; i < count; i++) {
        make_method_ids(jvmti, classes[i]);
        (*jni)->DeleteLocalRef(jni, classes[i]);
    }
    jvmti_free(jvmti, classes);
    return true;
}

static void JNICALL on_class(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jclass class) {
    (void)jni, (void)thread;
    make_method_ids(jvmti, class);
}

static void JNICALL on_vm_death(jvmtiEnv *jvmti, JNIEnv *jni) {
    (void)jvmti, (void)jni;
    async_walker = NULL;
}

/* The walkers insist that ClassLoad is on, although methods get their ids only at ClassPrepare. */
static bool follow_classes(jvmtiEnv *jvmti) {
    static const jvmtiEvent events[] = {JVMTI_EVENT_VM_DEATH, JVMTI_EVENT_CLASS_LOAD,
                                        JVMTI_EVENT_CLASS_PREPARE};
    const jvmtiEventCallbacks callbacks = {
        .VMDeath = on_vm_death, .ClassLoad = on_class, .ClassPrepare = on_class};
    jvmtiError problem = (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks);
    for (size_t i = 0; i < COUNT_OF(events) && !problem; i++)
        problem = (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, events[i], NULL);
    return !problem;
}

bool async_walker_start(async_walk_function *walker, jvmtiEnv *jvmti, JNIEnv *jni) {
    if (!follow_classes(jvmti) || !make_all_method_ids(jvmti, jni))
        return false;
    async_walker = walker;
    return true;
}
