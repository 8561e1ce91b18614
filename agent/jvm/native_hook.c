/* Ours is registered first. Then the class is made to register its own natives again, and JVMTI's
 * NativeMethodBind reveals the original and keeps ours in place. From then on, either is simply
 * registered.
 *
 * Unless the JVM sees a caller from the boot loader, it prints a warning about that on standard
 * output. So the call is made from two frames of a class that is defined here. */
#include "agent/jvm/native_hook.h"

#include "agent/jvm/jvm.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#define CALLER_CLASS "sampler/NativeBinder"

/* final class NativeBinder { static native void call(Class<?> target, int depth); } */
static const char caller_class_file[] = "\xca\xfe\xba\xbe\0\0\0\x34" /* Java 8 */
                                        "\0\x07"                     /* 6 constants */
                                        "\x01\0\x14" CALLER_CLASS    /* 1 */
                                        "\x07\0\x01"                 /* 2: that class */
                                        "\x01\0\x10java/lang/Object" /* 3 */
                                        "\x07\0\x03"                 /* 4: that class */
                                        "\x01\0\x04"
                                        "call"                            /* 5 */
                                        "\x01\0\x15(Ljava/lang/Class;I)V" /* 6 */
                                        "\0\x30\0\x02\0\x04"              /* final, this, super */
                                        "\0\0\0\0" /* no interfaces, no fields */
                                        "\0\x01\x01\x08\0\x05\0\x06\0\0" /* one static native */
                                        "\0\0";                          /* no attributes */

static struct {
    jvmtiEnv *jvmti;
    jclass caller;
    jmethodID call;
    struct native_hook *wanted;
    void *function;      /* to register */
    JNIEnv *_Atomic jni; /* of the thread that is installing */
} binder;

static void JNICALL on_bind(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jmethodID method,
                            void *address, void **new_address) {
    (void)thread;
    char *name = NULL;
    if (jni != binder.jni ||
        (*jvmti)->GetMethodName(jvmti, method, &name, NULL, NULL) != JVMTI_ERROR_NONE)
        return;
    if (address != binder.wanted->replacement && strcmp(name, binder.wanted->method_name) == 0) {
        binder.wanted->original = address;
        *new_address = binder.wanted->replacement;
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)name);
}

static void JNICALL call(JNIEnv *jni, jclass caller, jclass target, jint depth) {
    if (depth > 1) {
        (*jni)->CallStaticVoidMethod(jni, caller, binder.call, target, depth - 1);
        return;
    }
    jmethodID register_natives = (*jni)->GetStaticMethodID(jni, target, "registerNatives", "()V");
    const JNINativeMethod method = {(char *)binder.wanted->method_name,
                                    (char *)binder.wanted->signature, binder.function};
    if (register_natives && (*jni)->RegisterNatives(jni, target, &method, 1) == JNI_OK &&
        !binder.wanted->original)
        (*jni)->CallStaticVoidMethod(jni, target, register_natives);
}

static bool define_caller(JNIEnv *jni) {
    const JNINativeMethod method = {"call", "(Ljava/lang/Class;I)V", (void *)call};
    jclass class = (*jni)->DefineClass(jni, CALLER_CLASS, NULL, (const jbyte *)caller_class_file,
                                       sizeof caller_class_file - 1);
    if (jvm_failed(jni))
        return false;
    if ((*jni)->RegisterNatives(jni, class, &method, 1) == JNI_OK)
        binder.call = (*jni)->GetStaticMethodID(jni, class, method.name, method.signature);
    return !jvm_failed(jni) && binder.call && (binder.caller = (*jni)->NewGlobalRef(jni, class));
}

static bool subscribe(void) {
    const jvmtiCapabilities capabilities = {.can_generate_native_method_bind_events = 1};
    const jvmtiEventCallbacks callbacks = {.NativeMethodBind = on_bind};
    if (!binder.jvmti)
        binder.jvmti = jvm_new_jvmti();
    return binder.jvmti && jvm_subscribe(binder.jvmti, &capabilities, &callbacks);
}

/* Another JVM might not bind the original again, and the method would be lost. */
static bool is_hotspot(void) {
    const char *name = jvm_name();
    return (strstr(name, "OpenJDK") || strstr(name, "HotSpot")) && !strstr(name, "J9");
}

void *native_hook_original(const struct native_hook *hook) {
    while (!hook->original && binder.jni)
        sched_yield();
    return hook->original;
}

static bool register_function(struct native_hook *hook, void *function, JNIEnv *jni) {
    jclass target = (*jni)->FindClass(jni, hook->class_name);
    if (jvm_failed(jni))
        return false;
    binder.wanted = hook;
    binder.function = function;
    (*jni)->CallStaticVoidMethod(jni, binder.caller, binder.call, target, 2);
    return !jvm_failed(jni);
}

/* Without the event, ours would be registered with no original to call. */
static bool bind_first_time(struct native_hook *hook, JNIEnv *jni) {
    if (!is_hotspot() || !subscribe() || (!binder.caller && !define_caller(jni)) ||
        !jvm_set_event(binder.jvmti, JVMTI_EVENT_NATIVE_METHOD_BIND, true))
        return false;
    binder.jni = jni;
    register_function(hook, hook->replacement, jni);
    binder.jni = NULL;
    if (!jvm_set_event(binder.jvmti, JVMTI_EVENT_NATIVE_METHOD_BIND, false))
        jvm_note_left_on("its reports of native methods");
    return hook->original != NULL;
}

bool native_hook_install(struct native_hook *hook, JNIEnv *jni) {
    if (!hook->is_installed)
        hook->is_installed = hook->original ? register_function(hook, hook->replacement, jni)
                                            : bind_first_time(hook, jni);
    return hook->is_installed;
}

void native_hook_remove(struct native_hook *hook, JNIEnv *jni) {
    if (hook->is_installed && (hook->is_installed = !register_function(hook, hook->original, jni)))
        jvm_note_left_on(hook->method_name);
}
