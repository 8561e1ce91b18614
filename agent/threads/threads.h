/* Keeps the thread table in step with the process. Not signal-safe. */
#pragma once

#include "agent/threads/thread_table.h"
#include "support/error.h"

/* Held for every change to the table, and to the threads' timers, and never during a call to the
 * JVM: a thread that a debugger suspends, or whose JVM ends, does not return from that. */
void threads_lock(void);
void threads_unlock(void);

/* Gives up after a moment, for the drain thread and the final write, which wait for nobody. */
bool threads_try_lock(void);

/* Once, before the rest. */
bool threads_open(struct error *error);

/* The calling thread's slot, or NULL. */
struct thread *threads_current(void);

/* Hears of each change, with the list locked. `owed` is CPU time used before the thread was found.
 */
struct thread_watcher {
    void (*added)(struct thread *thread, int64_t owed);
    void (*removed)(struct thread *thread);
    struct thread_watcher *next;
};

/* These five need the list locked. A slot is NULL if there is no room. */
void threads_watch(struct thread_watcher *watcher);
struct thread *threads_find_or_add(pid_t tid);
/* A slot that lasts as long as the calling thread, `tid`. The second is for one that is starting.
 */
struct thread *threads_keep_current(pid_t tid);
struct thread *threads_renew_current(pid_t tid);
void threads_set_name(struct thread *thread, const char *name);

/* Finds the threads that JVMTI does not announce, and drops those of them that have ended.
 * False if the list stayed locked. */
bool threads_scan(void);

/* Much cheaper than a scan: whether the kernel has as many threads as we know of, once those that
 * have ended are dropped. */
bool threads_are_all_known(void);

bool threads_has_ended(pid_t tid);

size_t threads_count(void);
size_t threads_memory(void);
