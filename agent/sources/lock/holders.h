/* Finds the thread that holds a lock, and asks it for its stack. Not signal-safe. */
#pragma once

#include "agent/sources/lock/holder_answer.h"
#include "agent/sources/lock/waiters.h"

struct holder {
    struct thread *thread; /* itself or its carrier; NULL for a virtual thread that has none */
    uint64_t java_id;      /* 0 if unknown, as on a JVM without virtual threads */
    struct witness witness;
    uintptr_t anonymous_monitor; /* if an unmounted thread must be searched for; or 0 */
    bool witness_refers_to_it;   /* it is a field, with a reference to the Thread */
};

/* Whether some session records them. Deadlocks are looked for in any case. */
extern atomic_bool holders_are_wanted;

/* For one thread at a time, before the rest. False if holders cannot be told on this JVM. */
bool holders_open(JNIEnv *jni);

/* The platform thread on which that Java thread runs now, or NULL. */
struct thread *holders_find_running(uint64_t java_id);

/* The witness for the lock of java.util.concurrent that is at that address now. */
struct witness holders_witness_of_lock(uintptr_t lock);

/* The rest is for the watcher. */

/* False if the lock is free or shared, or its holder cannot be found. */
bool holders_find(JNIEnv *jni, const struct waiter *waiter, struct holder *holder);

/* The number by which deadlocks know a thread: its Java id or else the kernel's. 0 if unknown. */
uint64_t holders_name_holder(const struct holder *holder);
uint64_t holders_name_thread(JNIEnv *jni, jthread thread);

/* These two are also for the drain thread, which has questions of its own. */

/* `holder` is on a platform thread. */
void holders_ask(struct holder_question *question, uint32_t lock, const struct holder *holder);
/* The reply, or the thread's id while there is none. A final reply frees the question. With
 * `gives_up`, a thread that has not begun to answer counts as having let go. */
pid_t holders_take_reply(struct holder_question *question, bool gives_up);
