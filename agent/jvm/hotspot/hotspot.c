/* Finds the JVM's tables, and ties its JNI and JVMTI handles to the threads that they describe. */
#include "agent/jvm/hotspot/hotspot.h"

#include "agent/jvm/hotspot/java_fields.h"
#include "support/thread_id.h"
#include "walker/hotspot/code_cache.h"
#include "walker/hotspot/vm_structs.h"

#include <dlfcn.h>
#include <stdlib.h>

enum {
    LOCAL_REFERENCES = 32
};

static struct vm_structs *open_structs(JavaVM *java_vm) {
    Dl_info library;
    if (!dladdr((void *)(*java_vm)->GetEnv, &library))
        return NULL;
    void *handle = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle)
        return NULL;
    struct vm_structs *structs = vm_structs_open(handle);
    dlclose(handle);
    return structs;
}

struct hotspot *hotspot_open(const struct cpu *cpu, JavaVM *java_vm, struct error *error) {
    struct hotspot *vm = calloc(1, sizeof *vm);
    if (!vm) {
        fail(error, "out of memory");
        return NULL;
    }
    vm->cpu = cpu;
    vm->structs = open_structs(java_vm);
    if (!vm->structs)
        fail(error, "this JVM does not describe its structures as HotSpot does");
    else if ((!vm_flag(vm->structs, "C1ProfileCalls", NULL) &&
              !vm_flag(vm->structs, "OptoBundling", NULL)))
        fail(error, "this JVM generates no code of its own, as the Zero port does");
    else if (hotspot_read_layout(vm, error))
        return vm;
    free(vm->structs);
    free(vm);
    return NULL;
}

void hotspot_enable_debug_info(const struct vm_structs *structs) {
    bool is_default = false;
    bool *flag = vm_flag(structs, "DebugNonSafepoints", &is_default);
    if (flag && is_default)
        *flag = true;
}

bool hotspot_flag(const struct hotspot *vm, const char *name) {
    return vm_flag_is_on(vm->structs, name);
}

static uintptr_t thread_address(const struct hotspot *vm, JNIEnv *jni, jthread thread) {
    return (uintptr_t)(*jni)->GetLongField(jni, thread, vm->thread_address_field);
}

pid_t hotspot_thread_id(const struct hotspot *vm, uintptr_t thread) {
    return (pid_t)peek32(peek64(thread + vm->thread.os_thread) + vm->thread.os_thread_id);
}

jthread *hotspot_list_threads(jvmtiEnv *jvmti, JNIEnv *jni, jint *count) {
    jthread *threads;
    if ((*jvmti)->GetAllThreads(jvmti, count, &threads) != JVMTI_ERROR_NONE) {
        *count = 0;
        return NULL;
    }
    /* -Xcheck:jni holds the references that JVMTI has just made against us. */
    if ((*jni)->EnsureLocalCapacity(jni, *count + LOCAL_REFERENCES) != JNI_OK)
        (*jni)->ExceptionClear(jni); /* they are there all the same */
    return threads;
}

/* 0 if it is not found. The current thread may be a virtual one, which has no JavaThread, but its
 * carrier is among the platform threads. */
static uintptr_t find_carrier(const struct hotspot *vm, jvmtiEnv *jvmti, JNIEnv *jni) {
    jint count;
    jthread *threads = hotspot_list_threads(jvmti, jni, &count);
    pid_t tid = current_thread_id();
    uintptr_t found = 0;
    for (jint i = 0; i < count && !found; i++) {
        uintptr_t address = thread_address(vm, jni, threads[i]);
        found = address && hotspot_thread_id(vm, address) == tid ? address : 0;
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)threads);
    return found;
}

bool hotspot_calibrate(struct hotspot *vm, jvmtiEnv *jvmti, JNIEnv *jni, struct error *error) {
    if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
        (*jni)->ExceptionClear(jni);
        return fail(error, "out of memory");
    }
    jclass thread_class = (*jni)->FindClass(jni, "java/lang/Thread");
    vm->thread_address_field =
        thread_class ? (*jni)->GetFieldID(jni, thread_class, "eetop", "J") : NULL;
    jthread current = NULL;
    uintptr_t thread = 0;
    if (vm->thread_address_field &&
        (*jvmti)->GetCurrentThread(jvmti, &current) == JVMTI_ERROR_NONE && current)
        thread = thread_address(vm, jni, current);
    if (vm->thread_address_field && current && thread == 0)
        thread = find_carrier(vm, jvmti, jni);
    bool is_found = thread != 0 && hotspot_thread_id(vm, thread) == current_thread_id();
    if (is_found) {
        vm->env_offset = (intptr_t)((uintptr_t)jni - thread);
        hotspot_remember_code_heaps(vm);
        hotspot_find_java_fields(vm, jni);
    }
    (*jni)->ExceptionClear(jni);
    (*jni)->PopLocalFrame(jni, NULL);
    return is_found || fail(error, "this JVM's threads are not laid out as it describes them");
}

uintptr_t hotspot_thread_of_env(const struct hotspot *vm, JNIEnv *jni) {
    return (uintptr_t)jni - vm->env_offset;
}

bool hotspot_describe_thread(const struct hotspot *vm, JNIEnv *jni, jthread thread,
                             struct hotspot_thread *description) {
    uintptr_t address = thread_address(vm, jni, thread);
    if (address == 0)
        return false;
    description->vm_thread = address;
    description->tid = hotspot_thread_id(vm, address);
    description->stack_high = peek64(address + vm->thread.stack_base);
    description->stack_low = description->stack_high - peek64(address + vm->thread.stack_size);
    /* A thread clears the field before it frees what was just read. */
    return thread_address(vm, jni, thread) == address && description->tid > 0 &&
           description->stack_high != 0;
}
