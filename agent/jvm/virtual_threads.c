#include "agent/jvm/virtual_threads.h"

#include "agent/jvm/jvm.h"

#include <string.h>

enum {
    FIRST_JDK_WITH_VIRTUAL_THREADS = 21,
    /* can_support_virtual_threads, which the headers of older JDKs leave unnamed. */
    CAPABILITY_BIT = 44,
};

static jint mount_event;
static jint unmount_event;

bool virtual_threads_exist(void) {
    return jvm_feature_version() >= FIRST_JDK_WITH_VIRTUAL_THREADS;
}

bool virtual_threads_add_capability(jvmtiEnv *jvmti) {
    jvmtiCapabilities capabilities = {0};
    ((unsigned char *)&capabilities)[CAPABILITY_BIT / 8] = 1 << CAPABILITY_BIT % 8;
    return (*jvmti)->AddCapabilities(jvmti, &capabilities) == JVMTI_ERROR_NONE;
}

static void note_event(jvmtiEnv *jvmti, const jvmtiExtensionEventInfo *event) {
    const char *last_part = strrchr(event->id, '.');
    if (last_part && strcmp(last_part, ".VirtualThreadMount") == 0)
        mount_event = event->extension_event_index;
    if (last_part && strcmp(last_part, ".VirtualThreadUnmount") == 0)
        unmount_event = event->extension_event_index;

    for (jint i = 0; i < event->param_count; i++)
        jvmti_free(jvmti, event->params[i].name);
    jvmti_free(jvmti, event->params);
    jvmti_free(jvmti, event->short_description);
    jvmti_free(jvmti, event->id);
}

static bool find_events(jvmtiEnv *jvmti) {
    jint count;
    jvmtiExtensionEventInfo *events;
    if ((*jvmti)->GetExtensionEvents(jvmti, &count, &events) != JVMTI_ERROR_NONE)
        return false;
    for (jint i = 0; i < count; i++)
        note_event(jvmti, &events[i]);
    jvmti_free(jvmti, events);
    return mount_event && unmount_event;
}

static bool set_callback(jvmtiEnv *jvmti, jint event, virtual_thread_callback *callback) {
    return (*jvmti)->SetExtensionEventCallback(
               jvmti, event, (jvmtiExtensionEvent)(void *)callback) == JVMTI_ERROR_NONE;
}

bool virtual_threads_subscribe(jvmtiEnv *jvmti, virtual_thread_callback *on_mount,
                               virtual_thread_callback *on_unmount) {

    return virtual_threads_exist() && find_events(jvmti) && virtual_threads_add_capability(jvmti) &&
           set_callback(jvmti, mount_event, on_mount) &&
           set_callback(jvmti, unmount_event, on_unmount);
}

bool virtual_threads_report(jvmtiEnv *jvmti, bool is_on) {
    return jvm_set_event(jvmti, (jvmtiEvent)mount_event, is_on) &&
           jvm_set_event(jvmti, (jvmtiEvent)unmount_event, is_on);
}
