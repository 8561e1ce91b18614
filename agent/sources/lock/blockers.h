/* Tells the locks of java.util.concurrent from the other things that threads park on, and finds
 * their owners. References that it returns are local. Not signal-safe. */
#pragma once

#include "support/common.h"

#include <jni.h>

/* For one thread at a time, before the rest. Further calls do nothing. */
bool blockers_open(JNIEnv *jni);

/* The lock for which the thread parks; NULL if it waits for anything else. */
jobject blockers_lock_of(JNIEnv *jni, jobject thread);

/* NULL if the lock is free or shared, or is of a kind that has no owner. */
jobject blockers_owner_of(JNIEnv *jni, jobject lock);

/* Where a Thread and a lock keep those, in bytes from their starts. */
struct blocker_offsets {
    int32_t park_blocker, owner;
};

/* False if the JVM does not say. */
bool blockers_find_offsets(JNIEnv *jni, struct blocker_offsets *offsets);

/* Where the subclasses of `class_name` keep their last waiter's node, and a node its own fields. */
struct queue_offsets {
    int32_t tail, previous, waiter;
};

bool blockers_find_queue(JNIEnv *jni, const char *class_name, struct queue_offsets *offsets);

enum blocker_kind {
    BLOCKER_OTHER,
    BLOCKER_OWNABLE, /* a lock while it has an owner */
    BLOCKER_OWNERLESS,
    BLOCKER_REENTRANT,
};

/* By the class's own name; its superclasses may say more. */
enum blocker_kind blockers_kind_of_class(const char *name);

/* Whether nobody but its owner can release it. */
bool blockers_is_owners_alone(JNIEnv *jni, jobject lock);

/* What Thread.threadId() gives; 0 if it cannot be read. */
uint64_t blockers_thread_id(JNIEnv *jni, jobject thread);
