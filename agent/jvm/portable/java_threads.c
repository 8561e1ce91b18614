#include "agent/jvm/portable/java_threads.h"

#include <pthread.h>

/* Keeps a reference from being deleted while it is copied. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void java_threads_set(struct thread *thread, JNIEnv *jni, jthread java_thread) {
    jthread kept = java_thread ? (*jni)->NewGlobalRef(jni, java_thread) : NULL;
    pthread_mutex_lock(&lock);
    jthread old = atomic_exchange(&thread->backend_state, kept);
    pthread_mutex_unlock(&lock);
    if (old)
        (*jni)->DeleteGlobalRef(jni, old);
}

jthread java_threads_get(uint32_t number, pid_t tid, JNIEnv *jni) {
    const struct thread *thread = thread_at(number);
    pthread_mutex_lock(&lock);
    jthread kept = thread && thread->tid == tid ? thread->backend_state : NULL;
    jthread copy = kept ? (*jni)->NewLocalRef(jni, kept) : NULL;
    pthread_mutex_unlock(&lock);
    return copy;
}
