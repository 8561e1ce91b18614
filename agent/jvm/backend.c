/* Chooses the back end. */
#include "agent/jvm/backend.h"

#include "agent/base/notices.h"
#include "agent/jvm/hotspot/backend.h"
#include "agent/jvm/jvm.h"
#include "agent/jvm/jvm_library.h"
#include "agent/jvm/openj9/off_limits.h"
#include "agent/jvm/openj9/openj9.h"
#include "agent/jvm/portable/portable.h"
#include "arch/host.h"
#include "walker/hotspot/layout.h"
#include "walker/hotspot/vm_structs.h"

#include <dlfcn.h>

static enum backend_choice choice;
static struct hotspot *hotspot; /* NULL once it is known to be of no use */
static struct error why_not_hotspot;
static enum hotspot_check stacks_check;
static struct portable_setup setup;

static bool jvm_is_named(const char *part) {
    const char *name = jvm_name();
    return strstr(name, part) != NULL;
}

static bool wants_async(void) {
    return choice == BACKEND_ASYNC || (IN_GENERAL_TIER && choice == BACKEND_AUTO);
}

void backend_prepare(JavaVM *java_vm, enum backend_choice wanted) {
    choice = wanted;
    setup.is_openj9 = openj9_is_running(jvm_jvmti());
    if (IN_GENERAL_TIER)
        fail(&why_not_hotspot, "it does not know the frames of %s", host_cpu()->name);
    else if (choice == BACKEND_AUTO || choice == BACKEND_HOTSPOT)
        hotspot = hotspot_open(host_cpu(), java_vm, &why_not_hotspot);
    if (hotspot)
        hotspot_enable_debug_info(hotspot->structs);
    else if (wants_async() && jvm_library_structs())
        hotspot_enable_debug_info(jvm_library_structs());
}

/* `surprise` is why a JVM that should have a better back end has none, or NULL. */
static const struct backend *start_portable(JNIEnv *jni, const char *surprise,
                                            struct error *error) {
    setup.structs = jvm_library_structs();
    const struct backend *backend = portable_start(&setup, jni, error);
    if (backend && surprise)
        notice_raise("backend", LOG_LEVEL_WARN, "%s; the portable back end takes over: %s",
                     surprise, backend->bias);
    else if (backend)
        log_notice("the portable back end is in use: %s", backend->bias);
    return backend;
}

static const struct backend *start_openj9(JNIEnv *jni, struct error *error) {
    const char *name = jvm_name();
    int release = openj9_release(name);
    jvmtiEnv *jvmti = setup.is_openj9 ? jvm_new_jvmti() : NULL;
    if (!jvmti) {
        fail(error, "backend=openj9 needs OpenJ9, but this is %s; leave the option out", name);
        return NULL;
    }
    if (!openj9_start_async(jvmti, jni, release, error))
        return NULL;
    const char *hazard = openj9_async_hazard(release);
    if (hazard)
        notice_raise("backend", LOG_LEVEL_WARN, "%s; backend=portable is safe", hazard);
    if (CAN_TELL_COMPILED_JAVA)
        notice_raise(
            "backend_bias", LOG_LEVEL_INFO,
            "outside compiled Java, backend=openj9 takes Java frames at the next safepoint");
    else
        notice_raise("backend_bias", LOG_LEVEL_WARN,
                     "OpenJ9's walker is not safe on this CPU, so backend=openj9 takes all Java "
                     "frames at the next safepoint");
    setup.walks_async = true;
    return portable_start(&setup, jni, error);
}

static const struct backend *start_async(JNIEnv *jni, struct error *error) {
    setup.structs = jvm_library_structs();
    bool is_usual_hotspot = setup.structs && !setup.is_openj9 && !setup.only_interprets;
    async_walk_function *walker =
        is_usual_hotspot ? dlsym(jvm_library(), "AsyncGetCallTrace") : NULL;
    jvmtiEnv *jvmti = walker ? jvm_new_jvmti() : NULL;
    setup.walks_async = jvmti && async_walker_start(walker, jvmti, jni);
    if (setup.walks_async)
        return portable_start(&setup, jni, error);
    if (choice == BACKEND_AUTO)
        return start_portable(jni, is_usual_hotspot ? "AsyncGetCallTrace cannot run" : NULL, error);
    fail(error,
         "backend=async needs HotSpot's AsyncGetCallTrace, which %s does not offer; leave the "
         "option out",
         jvm_name());
    return NULL;
}

static const struct backend *replace_hotspot(JNIEnv *jni, struct error *error) {
    hotspot = NULL;
    if (choice == BACKEND_HOTSPOT) {
        fail(error, "backend=hotspot cannot run: %s; use backend=portable", why_not_hotspot.text);
        return NULL;
    }
    bool is_expected = setup.is_openj9 || setup.only_interprets;
    return start_portable(jni, is_expected ? NULL : why_not_hotspot.text, error);
}

static bool hotspot_fits(jvmtiEnv *jvmti, JNIEnv *jni) {
    if (!hotspot || !hotspot_calibrate(hotspot, jvmti, jni, &why_not_hotspot))
        return false;
    stacks_check =
        hotspot_check_stacks(hotspot, jvmti, jni, HOTSPOT_WAITING_THREADS, &why_not_hotspot);
    return stacks_check != HOTSPOT_CHECK_FAILED &&
           hotspot_check_compiled_code(hotspot, &why_not_hotspot) != HOTSPOT_CHECK_FAILED;
}

const struct backend *backend_start(jvmtiEnv *jvmti, JNIEnv *jni, struct error *error) {
    setup.only_interprets = jvm_is_named(" Zero VM");
    if (choice == BACKEND_OPENJ9)
        return start_openj9(jni, error);
    if (choice == BACKEND_PORTABLE)
        return start_portable(jni, NULL, error);
    if (wants_async())
        return start_async(jni, error);
    if (hotspot_fits(jvmti, jni))
        return backend_hotspot(hotspot);
    return replace_hotspot(jni, error);
}

bool backend_is_verified(void) {
    return !hotspot || stacks_check == HOTSPOT_CHECK_PASSED;
}

bool backend_verify(jvmtiEnv *jvmti, JNIEnv *jni, const struct backend **backend,
                    struct error *error) {
    if (backend_is_verified())
        return true;
    stacks_check =
        hotspot_check_stacks(hotspot, jvmti, jni, HOTSPOT_CALLING_THREAD, &why_not_hotspot);
    if (stacks_check == HOTSPOT_CHECK_FAILED)
        *backend = replace_hotspot(jni, error);
    return backend_is_verified();
}

bool backend_jvm_flag(const char *name) {
    if (hotspot)
        return hotspot_flag(hotspot, name);
    return jvm_library_structs() && vm_flag_is_on(jvm_library_structs(), name);
}
