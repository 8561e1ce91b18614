/* What HotSpot knows of the calling thread, beside its stack. */
#pragma once

#include "support/common.h"

#include <jni.h>

struct hotspot;

/* Offsets in bytes; -1 where this JVM does not tell. */
struct thread_facts {
    const struct hotspot *vm;
    int32_t os_state;
    int32_t monitor_wait; /* a value of that state */
    int32_t blocked;      /* a value of the JavaThread's state */
    int32_t current_id;   /* in the JavaThread */
    int32_t id_field;     /* in java.lang.Thread */
                          /* Of the thread's allocation buffer, from the JavaThread. */
    int32_t buffer_start, buffer_top, buffer_words, buffer_refills;
};

/* After calibration. Not signal-safe, unlike the rest. */
void thread_facts_find(struct thread_facts *facts, const struct hotspot *vm, JNIEnv *jni);

/* On JDK 8, any other wait inside the JVM counts too. */
bool thread_facts_awaits_monitor(const struct thread_facts *facts, uintptr_t vm_thread);

/* The id of what Thread.currentThread() would return. 0 if it cannot be read, as before JDK 21. */
uint64_t thread_facts_current_id(const struct thread_facts *facts, uintptr_t vm_thread);

/* The platform thread's name in modified UTF-8, cut to fit. False if it cannot be read, as before
 * JDK 21. */
bool thread_facts_name(const struct thread_facts *facts, uintptr_t vm_thread, char *name,
                       size_t capacity);

/* Whether the object just allocated is the thread's first since a collection, and a small part of
 * its allocation buffer. */
bool thread_facts_is_first_allocation(const struct thread_facts *facts, uintptr_t vm_thread,
                                      size_t size);
