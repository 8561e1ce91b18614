/* OpenJ9 has an extension for this, and a HotSpot whose frames are not understood may still
 * describe its threads. On any other JVM, a thread is known by the CPU time that it has used. */
#include "agent/jvm/portable/thread_ids.h"

#include "agent/base/notices.h"
#include "agent/jvm/jvm.h"
#include "support/buffer.h"
#include "support/clock.h"
#include "support/peek.h"
#include "support/thread_id.h"
#include "walker/hotspot/vm_structs.h"

#include <dirent.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    CLOCK_ATTEMPTS = 4
};

struct reading {
    pid_t tid;
    int64_t cpu_time;
};

struct readings {
    struct reading *list;
    size_t count, capacity;
};

struct thread_ids {
    jvmtiEnv *jvmti;
    jvmtiExtensionFunction extension;
    jfieldID address_field; /* NULL unless HotSpot's description has proved right */
    int32_t os_thread_offset;
    int32_t id_offset;
    uintptr_t env_offset;              /* within a JavaThread */
    struct readings *_Atomic readings; /* NULL while a thread uses them */
};

static pid_t find_by_layout(const struct thread_ids *ids, JNIEnv *jni, jthread thread) {
    jlong address = (*jni)->GetLongField(jni, thread, ids->address_field);
    if (address == 0)
        return 0;
    pid_t tid = (pid_t)peek32(peek_word(address + ids->os_thread_offset) + ids->id_offset);
    /* A thread clears the field before it frees what was just read. */
    return (*jni)->GetLongField(jni, thread, ids->address_field) == address ? tid : 0;
}

static void try_layout(struct thread_ids *ids, JNIEnv *jni, const struct vm_structs *structs) {
    ids->os_thread_offset = vm_offset(structs, "JavaThread|Thread", "_osthread");
    ids->id_offset = vm_offset(structs, "OSThread", "_thread_id");
    jclass class = (*jni)->FindClass(jni, "java/lang/Thread");
    if (class && ids->os_thread_offset >= 0 && ids->id_offset >= 0)
        ids->address_field = (*jni)->GetFieldID(jni, class, "eetop", "J");
    (*jni)->ExceptionClear(jni);
    jthread current = NULL;
    if (ids->address_field &&
        ((*ids->jvmti)->GetCurrentThread(ids->jvmti, &current) != JVMTI_ERROR_NONE || !current ||
         find_by_layout(ids, jni, current) != current_thread_id()))
        ids->address_field = NULL;
    if (ids->address_field)
        ids->env_offset = (uintptr_t)jni - (*jni)->GetLongField(jni, current, ids->address_field);
    (*jni)->DeleteLocalRef(jni, current);
    (*jni)->DeleteLocalRef(jni, class);
}

struct thread_ids *thread_ids_new(jvmtiEnv *jvmti, JNIEnv *jni, const struct vm_structs *structs) {
    struct thread_ids *ids = calloc(1, sizeof *ids);
    if (!ids)
        return NULL;
    ids->jvmti = jvmti;
    ids->extension = jvm_extension(jvmti, "com.ibm.GetOSThreadID");
    if (structs)
        try_layout(ids, jni, structs);
    if (!ids->extension && !ids->address_field &&
        (*jvmti)->AddCapabilities(jvmti, &(jvmtiCapabilities){.can_get_thread_cpu_time = true}))
        notice_raise("no_thread_ids", LOG_LEVEL_WARN,
                     "this JVM does not tell its threads apart, so those that were there before "
                     "the agent lack their Java frames");
    return ids;
}

static void readings_free(struct readings *readings) {
    if (readings)
        free(readings->list);
    free(readings);
}

void thread_ids_free(struct thread_ids *ids) {
    if (ids)
        readings_free(ids->readings);
    free(ids);
}

static void read_clocks(struct readings *readings) {
    readings->count = 0;
    DIR *folder = opendir("/proc/self/task");
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (tid > 0 && array_reserve(&readings->list, &readings->capacity, readings->count + 1,
                                     sizeof *readings->list))
            readings->list[readings->count++] =
                (struct reading){tid, clock_now(thread_cpu_clock(tid))};
    }
    closedir(folder);
}

/* The one thread whose clock has passed `cpu_time` since it was last read, or stands there. */
static pid_t only_thread_at(const struct readings *readings, int64_t cpu_time, bool may_have_run) {
    pid_t found = 0;
    for (size_t i = 0; i < readings->count; i++) {
        const struct reading *before = &readings->list[i];
        if (before->cpu_time > cpu_time || (before->cpu_time < cpu_time && !may_have_run) ||
            clock_now(thread_cpu_clock(before->tid)) < cpu_time)
            continue;
        if (found)
            return 0;
        found = before->tid;
    }
    return found;
}

/* Most threads are idle, so the readings that were made for another usually serve. */
static pid_t find_by_clock(jvmtiEnv *jvmti, struct readings *readings, jthread thread) {
    pid_t tid = 0;
    for (int attempt = 0; attempt < CLOCK_ATTEMPTS && !tid; attempt++) {
        if (attempt > 0)
            read_clocks(readings);
        jlong cpu_time;
        if ((*jvmti)->GetThreadCpuTime(jvmti, thread, &cpu_time) != JVMTI_ERROR_NONE)
            return 0;
        tid = only_thread_at(readings, cpu_time, attempt > 0);
    }
    return tid;
}

pid_t thread_ids_find(struct thread_ids *ids, JNIEnv *jni, jthread thread) {
    jlong id = 0;
    if (ids->extension)
        return ids->extension(ids->jvmti, thread, &id) == JVMTI_ERROR_NONE ? (pid_t)id : 0;
    if (ids->address_field)
        return find_by_layout(ids, jni, thread);
    struct readings *readings = atomic_exchange(&ids->readings, NULL);
    if (!readings && !(readings = calloc(1, sizeof *readings)))
        return 0;
    pid_t tid = find_by_clock(ids->jvmti, readings, thread);
    readings_free(atomic_exchange(&ids->readings, readings));
    return tid;
}

uintptr_t thread_ids_hotspot_env(const struct thread_ids *ids, JNIEnv *jni, jthread thread) {
    jlong address = ids->address_field ? (*jni)->GetLongField(jni, thread, ids->address_field) : 0;
    return address ? (uintptr_t)address + ids->env_offset : 0;
}
