#include "walker/hotspot/layout.h"
#include "walker/hotspot/thread_facts.h"
#include "walker/hotspot/vm_structs.h"

enum {
    FIELD_ID_FLAG_BITS = 2
};

/* HotSpot's id of an instance field is its offset, above some flags. */
static int32_t field_offset(JNIEnv *jni, jclass class, const char *name, const char *signature) {
    jfieldID field = (*jni)->GetFieldID(jni, class, name, signature);
    (*jni)->ExceptionClear(jni);
    return field ? (int32_t)(uint16_t)((uintptr_t)field >> FIELD_ID_FLAG_BITS) : ABSENT;
}

static int32_t find_id_field(const struct hotspot *vm, JNIEnv *jni) {
    jclass thread = vm->heap.is_known ? (*jni)->FindClass(jni, "java/lang/Thread") : NULL;
    (*jni)->ExceptionClear(jni);
    bool ids_are_offsets =
        thread && field_offset(jni, thread, "name", "Ljava/lang/String;") == vm->heap.thread_name;
    return ids_are_offsets ? field_offset(jni, thread, "tid", "J") : ABSENT;
}

static int32_t buffer_offset(const struct hotspot *vm, const char *field) {
    int32_t buffer = vm_offset(vm->structs, "Thread", "_tlab");
    int32_t within = vm_offset(vm->structs, "ThreadLocalAllocBuffer", field);
    return buffer == ABSENT || within == ABSENT ? ABSENT : buffer + within;
}

void thread_facts_find(struct thread_facts *facts, const struct hotspot *vm, JNIEnv *jni) {
    *facts = (struct thread_facts){
        .vm = vm,
        .os_state = vm_offset(vm->structs, "OSThread|OSThreadBase", "_state"),
        .monitor_wait = vm_constant(vm->structs, "MONITOR_WAIT", ABSENT),
        .blocked = vm_constant(vm->structs, "_thread_blocked", ABSENT),
        .current_id = vm_offset(vm->structs, "JavaThread", "_monitor_owner_id"),
        .id_field = find_id_field(vm, jni),
        .buffer_start = buffer_offset(vm, "_start"),
        .buffer_top = buffer_offset(vm, "_top"),
        .buffer_words = buffer_offset(vm, "_desired_size"),
        .buffer_refills = buffer_offset(vm, "_number_of_refills"),
    };
}
