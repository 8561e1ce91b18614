/* Chooses the back end. */
#include "agent/backend.h"

#include "agent/backend_hotspot.h"
#include "arch/host.h"

static enum backend_choice choice;
static struct hotspot *hotspot;
static struct error why_not_hotspot;

void backend_prepare(JavaVM *java_vm, enum backend_choice wanted) {
    choice = wanted;
    hotspot = hotspot_open(host_cpu(), java_vm, &why_not_hotspot);
    if (hotspot)
        hotspot_enable_debug_info(hotspot);
}

const struct backend *backend_start(jvmtiEnv *jvmti, JNIEnv *jni, struct error *error) {
    if (choice != BACKEND_AUTO && choice != BACKEND_HOTSPOT) {
        fail(error, "this build has only the hotspot back end");
        return NULL;
    }
    if (hotspot && hotspot_calibrate(hotspot, jvmti, jni, &why_not_hotspot))
        return backend_hotspot(hotspot);
    *error = why_not_hotspot;
    return NULL;
}

bool backend_verify(jvmtiEnv *jvmti, JNIEnv *jni, const struct backend **backend,
                    struct error *error) {
    enum hotspot_check check = hotspot_check(hotspot, jvmti, jni, error);
    if (check == HOTSPOT_CHECK_FAILED)
        *backend = NULL;
    return check != HOTSPOT_CHECK_TOO_SHALLOW;
}

bool backend_jvm_flag(const char *name) {
    return hotspot && hotspot_flag(hotspot, name);
}
