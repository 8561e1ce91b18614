/* Those of the agent's own threads that stay attached to the JVM, as daemons. Not signal-safe. */
#pragma once

#include "support/error.h"

#include <jvmti.h>
#include <semaphore.h>

/* Static. Its owner sets the first four. */
struct attached_thread {
    const char *name;
    /* Returns when it finds attached_threads_are_dismissed(), which `wake` has it look at. */
    void (*run)(JNIEnv *jni);
    void (*wake)(void);
    /* In place of `run`, if the JVM does not take the thread. */
    void (*on_refusal)(void);

    JavaVM *java_vm;
    jthreadGroup group;
    jrawMonitorID last_wait; /* NULL unless it is HotSpot */
    sem_t has_started;
    struct attached_thread *next;
};

/* For one thread at a time, and not again once it has succeeded. */
bool attached_thread_start(struct attached_thread *thread, JNIEnv *jni, struct error *error);

/* As the JVM dies. Waits for nothing. */
void attached_threads_dismiss(void);
bool attached_threads_are_dismissed(void);
