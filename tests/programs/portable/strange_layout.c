/* An agent that makes HotSpot's description of itself look like that of a future JDK. With the
 * option "unknown" a field is missing from it, and with "wrong" two fields have changed places.
 * With "compiled", what it says of compiled methods alone is wrong. */
#include <dlfcn.h>
#include <jni.h>
#include <stdint.h>
#include <string.h>

struct entry {
    const char *type;
    const char *field;
    const char *field_type;
    int32_t is_static;
    uint64_t offset;
    void *address;
};

/* With `type` NULL, any type's field will do. */
static struct entry *find(const char *type, const char *field) {
    struct entry **table = dlsym(RTLD_DEFAULT, "gHotSpotVMStructs");
    for (struct entry *entry = table ? *table : NULL; entry && entry->type; entry++) {
        if ((!type || strcmp(entry->type, type) == 0) && strcmp(entry->field, field) == 0)
            return entry;
    }
    return NULL;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    (void)vm, (void)reserved;
    struct entry *os_thread = find(NULL, "_osthread");
    struct entry *name = find("ConstMethod", "_name_index");
    struct entry *signature = find("ConstMethod", "_signature_index");
    if (!os_thread || !name || !signature)
        return JNI_ERR;
    if (strcmp(options, "unknown") == 0) {
        os_thread->field = "_renamed";
    } else if (strcmp(options, "compiled") == 0) {
        /* That field is -1, so all code seems to be the handler that runs in a whole frame. */
        find(NULL, "_exception_offset")->offset = find("nmethod", "_entry_bci")->offset;
        find(NULL, "_stub_offset")->offset = find("nmethod", "_entry_bci")->offset;
    } else {
        name->field = "_signature_index";
        signature->field = "_name_index";
    }
    return JNI_OK;
}
