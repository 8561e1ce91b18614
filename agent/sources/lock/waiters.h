/* The list of waits in progress, from which the watcher learns which locks to look at. A waiter
 * does all the work before it blocks: leaving the list, when it may have the lock, calls nothing of
 * the JVM's. Not signal-safe. */
#pragma once

#include "agent/sources/lock/waits.h"

/* A thread that waits, and for what. The references are local. */
struct waiter {
    jthread thread;
    jobject lock;      /* NULL for a monitor whose object is not known */
    uintptr_t monitor; /* 0 for a lock of java.util.concurrent, or if it cannot be read */
    uint32_t lock_id;  /* as in `struct sample` */
    bool is_parked;
    bool is_timed;
    int64_t since;
};

/* Fills in `lock_id`. */
void waiters_identify_lock(jvmtiEnv *jvmti, struct waiter *waiter);

/* A wait of the calling thread, in one word. 0 is none. */
typedef uintptr_t waiter_handle;

waiter_handle waiters_begin(jvmtiEnv *jvmti, JNIEnv *jni, struct waiter *waiter);
/* With no `lock`, a wait that has not sent its stack goes uncounted. */
void waiters_end(jvmtiEnv *jvmti, JNIEnv *jni, waiter_handle handle, jobject lock, bool is_parked);
bool waiters_is_open(waiter_handle handle);
/* For when the ends of waits for monitors will not be heard of. */
void waiters_end_all(void);

/* The rest is for the watcher. Places in the list are numbered from 1 to the highest. */

uint32_t waiters_highest(void);
/* The lock that is waited for at that place; 0 if none is. */
uint32_t waiters_lock_at(uint32_t place);
/* False if nobody waits there. */
bool waiters_read(JNIEnv *jni, uint32_t place, struct waiter *waiter);

/* Whether a wait has begun since the last call. */
bool waiters_take_news(void);
/* Sleeps until then, on the steady clock, or with `wakes_for_news` until there are some. */
void waiters_sleep(int64_t until, bool wakes_for_news);
/* For any thread: counts as news. */
void waiters_ring(void);

size_t waiters_memory(void);
