#include "agent/jvm/attached_thread.h"

#include "agent/base/own_thread.h"
#include "agent/jvm/jvm.h"
#include "agent/jvm/jvm_library.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static struct attached_thread *_Atomic threads;
static atomic_bool is_dismissed;

/* Applications count and wait for the threads in their own groups. NULL if there is none. */
static jthreadGroup system_group(JNIEnv *jni) {
    jvmtiEnv *jvmti = jvm_jvmti();
    jint count;
    jthreadGroup *groups;
    if ((*jvmti)->GetTopThreadGroups(jvmti, &count, &groups) != JVMTI_ERROR_NONE)
        return NULL;
    jthreadGroup group = count > 0 ? (*jni)->NewGlobalRef(jni, groups[0]) : NULL;
    jvmti_free(jvmti, groups);
    return group;
}

/* HotSpot holds up its exit for 300 ms while an attached thread is in native code, even asleep. So
 * the thread ends its days waiting inside the JVM. It never detaches: JDK 21 can keep a JVMTI
 * record of a thread that does so while events are being switched, and crash on it later. */
static void wait_for_the_end(jrawMonitorID monitor) {
    jvmtiEnv *jvmti = jvm_jvmti();
    if (monitor && (*jvmti)->RawMonitorEnter(jvmti, monitor) == JVMTI_ERROR_NONE) {
        while ((*jvmti)->RawMonitorWait(jvmti, monitor, 0) == JVMTI_ERROR_NONE)
            continue;
    }
    for (;;)
        pause();
}

static void *run(void *argument) {
    struct attached_thread *thread = argument;
    sem_post(&thread->has_started);
    JavaVMAttachArgs arguments = {JNI_VERSION_1_6, (char *)thread->name, thread->group};
    void *jni;
    if ((*thread->java_vm)->AttachCurrentThreadAsDaemon(thread->java_vm, &jni, &arguments) !=
        JNI_OK) {
        thread->on_refusal();
        return NULL;
    }
    own_thread_ask_for_short_turns();
    thread->run(jni);
    wait_for_the_end(thread->last_wait);
    return NULL;
}

bool attached_thread_start(struct attached_thread *thread, JNIEnv *jni, struct error *error) {
    if ((*jni)->GetJavaVM(jni, &thread->java_vm) != JNI_OK)
        return fail(error, "the JVM does not answer");
    if (sem_init(&thread->has_started, 0, 0) != 0)
        return fail(error, "cannot make a semaphore: %s", strerror(errno));
    if (!thread->group)
        thread->group = system_group(jni);
    /* None can be made once the JVM is dead. */
    jvmtiEnv *jvmti = jvm_jvmti();
    if (!thread->last_wait && jvm_library_structs() &&
        (*jvmti)->CreateRawMonitor(jvmti, thread->name, &thread->last_wait) != JVMTI_ERROR_NONE)
        return fail(error, "the JVM is out of memory, or is ending");
    pthread_t handle;
    int problem = own_thread_start(&handle, thread->name, run, thread);
    if (problem)
        return fail(error, "cannot start a thread: %s", strerror(problem));
    pthread_detach(handle);
    /* Until it runs it is not known as the agent's own, and would be given a timer. */
    while (sem_wait(&thread->has_started) != 0)
        continue;
    thread->next = threads;
    threads = thread;
    return true;
}

void attached_threads_dismiss(void) {
    is_dismissed = true;
    for (struct attached_thread *thread = threads; thread; thread = thread->next)
        thread->wake();
}

bool attached_threads_are_dismissed(void) {
    return is_dismissed;
}
