/* Reads locks and the virtual threads that have to do with them straight from the heap. What it
 * gives counts only if the reader ends well. For the drain thread. */
#pragma once

#include "agent/sources/lock/blockers.h"
#include "walker/hotspot/containers.h"

/* For one thread at a time, before the rest. False if this JVM's are not understood. */
bool heap_locks_open(JNIEnv *jni, const struct hotspot *vm, const struct container_layout *layout);

struct heap_lock {
    uintptr_t address;
    uintptr_t class;
    enum blocker_kind kind;
};

/* False unless that virtual thread is off its carrier for the sake of a lock. */
bool heap_locks_awaited_by(const struct listing *listing, const struct listed_thread *thread,
                           struct heap_lock *lock);

/* Lists the virtual threads in the lock's queue, and adds their number to `*count`. False, and no
 * change to that, if it would pass `capacity` or the queue cannot be read. */
bool heap_locks_list_queue(const struct listing *listing, const struct heap_lock *lock,
                           struct listed_thread *threads, size_t *count, size_t capacity);

/* Such as "Ljava/lang/Object;", cut to fit. */
void heap_locks_signature(const struct heap_lock *lock, char *signature, size_t capacity);

/* The thread that the field at that address refers to. False for none. */
bool heap_locks_thread_at(const struct listing *listing, uintptr_t field,
                          struct listed_thread *thread, bool *is_virtual);

/* The listed thread that locked the monitor's object before it had a monitor, and has since left
 * its carrier. NULL if that cannot be told. */
const struct listed_thread *heap_locks_anonymous_owner(const struct listing *listing,
                                                       uintptr_t monitor);
