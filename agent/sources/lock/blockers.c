#include "agent/sources/lock/blockers.h"

#include "agent/jvm/jvm.h"

#define CONCURRENT "java/util/concurrent/"

/* These count even if no one thread owns them. */
static const char *const lock_names[] = {
    CONCURRENT "locks/ReentrantLock$Sync",
    CONCURRENT "locks/ReentrantReadWriteLock$Sync",
    CONCURRENT "locks/StampedLock",
    CONCURRENT "Semaphore$Sync",
};

static struct {
    bool is_open;
    jfieldID park_blocker;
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
    known.ownable = find_class(jni, CONCURRENT "locks/AbstractOwnableSynchronizer");
    known.owner = find_field(jni, known.ownable, "exclusiveOwnerThread", "Ljava/lang/Thread;");
    known.park_blocker =
        find_field(jni, find_class(jni, "java/lang/Thread"), "parkBlocker", "Ljava/lang/Object;");
    return known.is_open = known.owner && known.park_blocker;
}

/* An application's own synchronizer is a lock if it has an owner; a latch never has. */
static bool is_lock(JNIEnv *jni, jobject blocker) {
    for (size_t i = 0; i < COUNT_OF(known.locks); i++) {
        if ((*jni)->IsInstanceOf(jni, blocker, known.locks[i]))
            return true;
    }
    if (!(*jni)->IsInstanceOf(jni, blocker, known.ownable))
        return false;
    jobject owner = (*jni)->GetObjectField(jni, blocker, known.owner);
    (*jni)->DeleteLocalRef(jni, owner);
    return owner != NULL;
}

jobject blockers_lock_of(JNIEnv *jni, jobject thread) {
    jobject blocker = (*jni)->GetObjectField(jni, thread, known.park_blocker);
    if (!blocker || is_lock(jni, blocker))
        return blocker;
    (*jni)->DeleteLocalRef(jni, blocker);
    return NULL;
}
