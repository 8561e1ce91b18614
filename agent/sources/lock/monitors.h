/* Reads HotSpot's monitors from the outside. JVMTI would stop the world to name an owner. Not
 * signal-safe. */
#pragma once

#include "agent/sources/lock/holder_answer.h"

#include <jni.h>

struct heap_reader;

enum {
    LOCK_STACK_CAPACITY = 8
};

/* For one thread at a time, before the rest. False if this JVM's monitors cannot be read, and the
 * rest then finds nothing. */
bool monitors_open(void);

/* In the events of a contended entry: the monitor of `object`, a local reference. 0 if it is not
 * known. */
uintptr_t monitors_being_entered(JNIEnv *jni, jobject object);

/* The monitor that a platform thread waits to enter, or 0. */
uintptr_t monitors_awaited_by(const struct thread *thread);

struct monitor_owner {
    struct thread *thread; /* the platform thread or carrier, if that is how the JVM names it */
    uint64_t java_id;      /* otherwise */
    bool is_anonymous;     /* then it may have neither */
    struct witness witness;
};

/* False if it has none, or none that can be found. */
bool monitors_find_owner(uintptr_t monitor, struct monitor_owner *owner);

/* For an anonymous owner, which may be a virtual thread that has left its carrier. */

/* The thread that has the monitor's object on its stack or its lock stack now, or NULL. */
struct thread *monitors_mounted_anonymous_owner(uintptr_t monitor);
uintptr_t monitors_object(struct heap_reader *heap, uintptr_t monitor);
/* For any thread. monitors_find_owner() gives that id for a moment. */
void monitors_note_anonymous_owner(uintptr_t monitor, uint64_t java_id);
