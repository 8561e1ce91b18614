#include "agent/jvm/jvm.h"
#include "agent/base/notices.h"

#include <stdio.h>
#include <string.h>

enum {
    LOCAL_REFERENCES = 32
};

static JavaVM *java_vm;
static jvmtiEnv *main_jvmti;
static int feature_version;
static char name[256];

jvmtiEnv *jvm_new_jvmti(void) {
    void *jvmti;
    return (*java_vm)->GetEnv(java_vm, &jvmti, JVMTI_VERSION_1_2) == JNI_OK ? jvmti : NULL;
}

bool jvm_open(JavaVM *vm, struct error *error) {
    java_vm = vm;
    main_jvmti = jvm_new_jvmti();
    jint version;
    if (!main_jvmti || (*main_jvmti)->GetVersionNumber(main_jvmti, &version) != JVMTI_ERROR_NONE)
        return fail(error, "this JVM has no JVMTI");
    /* JVMTI has been numbered like the JDK since 9. */
    feature_version =
        (int)larger((version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR, 8);
    return true;
}

jvmtiEnv *jvm_jvmti(void) {
    return main_jvmti;
}

bool jvm_is_live(void) {
    jvmtiPhase phase;
    return (*main_jvmti)->GetPhase(main_jvmti, &phase) == JVMTI_ERROR_NONE &&
           phase == JVMTI_PHASE_LIVE;
}

static void append_property(const char *key) {
    char *value;
    if ((*main_jvmti)->GetSystemProperty(main_jvmti, key, &value) != JVMTI_ERROR_NONE)
        return;
    size_t used = strlen(name);
    (void)snprintf(name + used, sizeof name - used, "%s%s", used ? " " : "", value);
    (*main_jvmti)->Deallocate(main_jvmti, (unsigned char *)value);
}

void jvm_read_name(void) {
    append_property("java.vm.name");
    append_property("java.vm.version");
}

const char *jvm_name(void) {
    return name;
}

bool jvm_failed(JNIEnv *jni) {
    if (!(*jni)->ExceptionCheck(jni))
        return false;
    (*jni)->ExceptionClear(jni);
    return true;
}

bool jvm_enter(struct jvm_visit *visit, struct error *error) {
    void *jni = NULL;
    visit->has_attached = (*java_vm)->GetEnv(java_vm, &jni, JNI_VERSION_1_6) == JNI_EDETACHED;
    JavaVMAttachArgs arguments = {.version = JNI_VERSION_1_6, .name = "sampler"};
    if (visit->has_attached &&
        (*java_vm)->AttachCurrentThreadAsDaemon(java_vm, &jni, &arguments) != JNI_OK)
        jni = NULL;
    if (!(visit->jni = jni))
        return fail(error, "cannot attach a thread to the JVM");
    if ((*visit->jni)->PushLocalFrame(visit->jni, LOCAL_REFERENCES) == JNI_OK)
        return true;
    jvm_failed(visit->jni);
    if (visit->has_attached)
        (*java_vm)->DetachCurrentThread(java_vm);
    return fail(error, "the JVM is out of memory");
}

void jvm_leave(struct jvm_visit *visit) {
    (*visit->jni)->PopLocalFrame(visit->jni, NULL);
    if (visit->has_attached)
        (*java_vm)->DetachCurrentThread(java_vm);
}

int jvm_feature_version(void) {
    return feature_version;
}

bool jvm_subscribe(jvmtiEnv *jvmti, const jvmtiCapabilities *capabilities,
                   const jvmtiEventCallbacks *callbacks) {
    return (*jvmti)->AddCapabilities(jvmti, capabilities) == JVMTI_ERROR_NONE &&
           (*jvmti)->SetEventCallbacks(jvmti, callbacks, sizeof *callbacks) == JVMTI_ERROR_NONE;
}

bool jvm_set_event(jvmtiEnv *jvmti, jvmtiEvent event, bool is_on) {
    return (*jvmti)->SetEventNotificationMode(jvmti, is_on ? JVMTI_ENABLE : JVMTI_DISABLE, event,
                                              NULL) == JVMTI_ERROR_NONE;
}

void jvm_note_left_on(const char *what) {
    if (jvm_is_live())
        notice_raise("left_on", LOG_LEVEL_WARN, "the JVM would not switch off %s", what);
}

void jvmti_free(jvmtiEnv *jvmti, void *memory) {
    if (memory)
        (*jvmti)->Deallocate(jvmti, memory);
}

static void free_description(jvmtiEnv *jvmti, const jvmtiExtensionFunctionInfo *function) {
    for (jint i = 0; i < function->param_count; i++)
        jvmti_free(jvmti, function->params[i].name);
    jvmti_free(jvmti, function->params);
    jvmti_free(jvmti, function->errors);
    jvmti_free(jvmti, function->short_description);
    jvmti_free(jvmti, function->id);
}

jvmtiExtensionFunction jvm_extension(jvmtiEnv *jvmti, const char *id) {
    jint count;
    jvmtiExtensionFunctionInfo *functions;
    if ((*jvmti)->GetExtensionFunctions(jvmti, &count, &functions) != JVMTI_ERROR_NONE)
        return NULL;
    jvmtiExtensionFunction found = NULL;
    for (jint i = 0; i < count; i++) {
        if (strcmp(functions[i].id, id) == 0)
            found = functions[i].func;
        free_description(jvmti, &functions[i]);
    }
    jvmti_free(jvmti, functions);
    return found;
}
