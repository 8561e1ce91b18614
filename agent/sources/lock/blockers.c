#include "agent/sources/lock/blockers.h"

#include "agent/jvm/jvm.h"

#include <stdio.h>
#include <string.h>

#define CONCURRENT "java/util/concurrent/"
#define OWNABLE CONCURRENT "locks/AbstractOwnableSynchronizer"

/* These count even if no one thread owns them. */
static const char *const lock_names[] = {
    CONCURRENT "locks/ReentrantLock$Sync",
    CONCURRENT "locks/ReentrantReadWriteLock$Sync",
    CONCURRENT "locks/StampedLock",
    CONCURRENT "Semaphore$Sync",
};

enum {
    REENTRANT_KINDS = 2 /* the first of those */
};

static struct {
    bool is_open;
    jclass thread;
    jfieldID park_blocker;
    jfieldID thread_id;
    jclass ownable;
    jfieldID owner;
    jclass locks[COUNT_OF(lock_names)];
} known;

static jclass find_class(JNIEnv *jni, const char *name) {
    jclass class = (*jni)->FindClass(jni, name);
    return jvm_failed(jni) ? NULL : (*jni)->NewGlobalRef(jni, class);
}

static jfieldID find_field(JNIEnv *jni, jclass class, const char *name, const char *signature) {
    jfieldID field = class ? (*jni)->GetFieldID(jni, class, name, signature) : NULL;
    return jvm_failed(jni) ? NULL : field;
}

bool blockers_open(JNIEnv *jni) {
    if (known.is_open)
        return true;
    for (size_t i = 0; i < COUNT_OF(lock_names); i++) {
        if (!(known.locks[i] = find_class(jni, lock_names[i])))
            return false;
    }
    known.ownable = find_class(jni, OWNABLE);
    known.owner = find_field(jni, known.ownable, "exclusiveOwnerThread", "Ljava/lang/Thread;");
    known.thread = find_class(jni, "java/lang/Thread");
    known.park_blocker = find_field(jni, known.thread, "parkBlocker", "Ljava/lang/Object;");
    known.thread_id = find_field(jni, known.thread, "tid", "J");
    return known.is_open = known.owner && known.park_blocker;
}

static bool is_among_first(JNIEnv *jni, jobject blocker, size_t kinds) {
    for (size_t i = 0; i < kinds; i++) {
        if ((*jni)->IsInstanceOf(jni, blocker, known.locks[i]))
            return true;
    }
    return false;
}

jobject blockers_owner_of(JNIEnv *jni, jobject lock) {
    return (*jni)->IsInstanceOf(jni, lock, known.ownable)
               ? (*jni)->GetObjectField(jni, lock, known.owner)
               : NULL;
}

/* An application's own synchronizer is a lock if it has an owner; a latch never has. */
static bool is_lock(JNIEnv *jni, jobject blocker) {
    if (is_among_first(jni, blocker, COUNT_OF(known.locks)))
        return true;
    jobject owner = blockers_owner_of(jni, blocker);
    (*jni)->DeleteLocalRef(jni, owner);
    return owner != NULL;
}

jobject blockers_lock_of(JNIEnv *jni, jobject thread) {
    jobject blocker =
        known.is_open ? (*jni)->GetObjectField(jni, thread, known.park_blocker) : NULL;
    if (!blocker || is_lock(jni, blocker))
        return blocker;
    (*jni)->DeleteLocalRef(jni, blocker);
    return NULL;
}

bool blockers_is_owners_alone(JNIEnv *jni, jobject lock) {
    return is_among_first(jni, lock, REENTRANT_KINDS);
}

uint64_t blockers_thread_id(JNIEnv *jni, jobject thread) {
    return known.thread_id ? (uint64_t)(*jni)->GetLongField(jni, thread, known.thread_id) : 0;
}

enum blocker_kind blockers_kind_of_class(const char *name) {
    for (size_t i = 0; i < COUNT_OF(lock_names); i++) {
        if (strcmp(name, lock_names[i]) == 0)
            return i < REENTRANT_KINDS ? BLOCKER_REENTRANT : BLOCKER_OWNERLESS;
    }
    return strcmp(name, OWNABLE) == 0 ? BLOCKER_OWNABLE : BLOCKER_OTHER;
}

/* 0 on failure. */
static int32_t offset_of(JNIEnv *jni, jclass holder, jfieldID id) {
    bool is_old = jvm_feature_version() <= 8;
    jclass class = (*jni)->FindClass(jni, is_old ? "sun/misc/Unsafe" : "jdk/internal/misc/Unsafe");
    if (jvm_failed(jni))
        return 0;
    jfieldID instance = (*jni)->GetStaticFieldID(
        jni, class, "theUnsafe", is_old ? "Lsun/misc/Unsafe;" : "Ljdk/internal/misc/Unsafe;");
    if (jvm_failed(jni))
        return 0;
    jmethodID method =
        (*jni)->GetMethodID(jni, class, "objectFieldOffset", "(Ljava/lang/reflect/Field;)J");
    if (jvm_failed(jni))
        return 0;
    jobject field = (*jni)->ToReflectedField(jni, holder, id, JNI_FALSE);
    if (jvm_failed(jni))
        return 0;
    jobject unsafe = (*jni)->GetStaticObjectField(jni, class, instance);
    jlong offset = unsafe ? (*jni)->CallLongMethod(jni, unsafe, method, field) : 0;
    offset = jvm_failed(jni) ? 0 : offset;
    (*jni)->DeleteLocalRef(jni, unsafe);
    (*jni)->DeleteLocalRef(jni, field);
    (*jni)->DeleteLocalRef(jni, class);
    return (int32_t)offset;
}

bool blockers_find_offsets(JNIEnv *jni, struct blocker_offsets *offsets) {
    static struct blocker_offsets found;
    if (known.is_open && !found.owner)
        found = (struct blocker_offsets){offset_of(jni, known.thread, known.park_blocker),
                                         offset_of(jni, known.ownable, known.owner)};
    *offsets = found;
    return found.park_blocker && found.owner;
}

static int32_t offset_of_named(JNIEnv *jni, jclass holder, const char *name, const char *type) {
    jfieldID id = find_field(jni, holder, name, type);
    return id ? offset_of(jni, holder, id) : 0;
}

bool blockers_find_queue(JNIEnv *jni, const char *class_name, struct queue_offsets *offsets) {
    char node_name[128], node_type[sizeof node_name + 2];
    (void)snprintf(node_name, sizeof node_name, "%s$Node", class_name);
    (void)snprintf(node_type, sizeof node_type, "L%s;", node_name);
    jclass node = find_class(jni, node_name);
    offsets->tail = offset_of_named(jni, find_class(jni, class_name), "tail", node_type);
    offsets->previous = offset_of_named(jni, node, "prev", node_type);
    offsets->waiter = offset_of_named(jni, node, "waiter", "Ljava/lang/Thread;");
    return offsets->tail && offsets->previous && offsets->waiter;
}
