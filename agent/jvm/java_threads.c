#include "agent/jvm/java_threads.h"

#include "agent/base/notices.h"
#include "agent/base/own_thread.h"
#include "agent/jvm/backend.h"
#include "agent/jvm/jvm.h"
#include "agent/jvm/native_hook.h"
#include "agent/threads/labels.h"
#include "agent/threads/span_cells.h"
#include "agent/threads/threads.h"
#include "support/thread_id.h"

enum {
    FIRST_JDK_WITH_EAGER_STATE = 19,
    LAST_JDK_WITH_EAGER_STATE = 21,
};

typedef void JNICALL set_name_function(JNIEnv *jni, jthread thread, jstring name);
static set_name_function on_set_name;

static struct native_hook rename_hook = {.class_name = "java/lang/Thread",
                                         .method_name = "setNativeName",
                                         .signature = "(Ljava/lang/String;)V",
                                         .replacement = (void *)on_set_name};
static jvmtiEnv *thread_jvmti;
static atomic_bool wants_names;
static atomic_bool is_following; /* a callback can come just after its event was switched off */

/* The JVM is asked about a thread while the list is not locked, so answers can overtake each other.
 * Each question first takes a turn, and a slot keeps the answer to the latest. */
static _Atomic uint64_t last_turn;

static bool is_latest(uint64_t turn, uint64_t *latest) {
    *latest = turn > *latest ? turn : *latest;
    return *latest == turn;
}

static struct thread_description describe_current_thread(void) {
    struct thread_description description = {.tid = current_thread_id()};
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return description;
    void *low;
    size_t size;
    if (pthread_attr_getstack(&attributes, &low, &size) == 0) {
        description.stack_low = (uintptr_t)low;
        description.stack_high = (uintptr_t)low + size;
    }
    pthread_attr_destroy(&attributes);
    return description;
}

/* A thread without a name here is sampled under the kernel's, which is its first 15 bytes. */
static void read_name(pid_t tid, JNIEnv *jni, jthread java_thread) {
    if (!wants_names)
        return;
    jvmtiEnv *jvmti = thread_jvmti;
    jvmtiThreadInfo info;
    uint64_t turn = ++last_turn;
    if ((*jvmti)->GetThreadInfo(jvmti, java_thread, &info) != JVMTI_ERROR_NONE)
        return;
    threads_lock();
    struct thread *thread = thread_find(tid);
    if (thread && info.name && is_latest(turn, &thread->name_turn))
        threads_set_name(thread, info.name);
    threads_unlock();
    jvmti_free(jvmti, info.name);
    (*jni)->DeleteLocalRef(jni, info.thread_group);
    (*jni)->DeleteLocalRef(jni, info.context_class_loader);
}

/* NULL if the thread has left, or threads are no longer followed. */
static struct thread *slot_to_join(pid_t tid, bool is_starting) {
    if (!is_following)
        return NULL;
    struct thread *thread = is_starting ? threads_renew_current(tid) : threads_find_or_add(tid);
    if (thread && is_starting)
        thread->has_left_jvm = false;
    return thread && !thread->has_left_jvm ? thread : NULL;
}

static void delete_reference(JNIEnv *jni, jthread reference) {
    if (reference)
        (*jni)->DeleteGlobalRef(jni, reference);
}

static void join(uint64_t turn, const struct thread_description *description, JNIEnv *jni,
                 jthread java_thread, bool is_starting) {
    const struct backend *backend = backend_in_use;
    struct thread joined = {0};
    backend->thread_joined(&joined, jni, java_thread,
                           is_starting || description->tid == current_thread_id());
    jthread reference = joined.backend_state;
    threads_lock();
    struct thread *thread = slot_to_join(description->tid, is_starting);
    if (thread && !thread->stack_high) {
        thread->stack_low = description->stack_low;
        thread->stack_high = description->stack_high;
    }
    if (thread && is_latest(turn, &thread->join_turn)) {
        thread->vm_thread = joined.vm_thread;
        if (backend->keep_reference)
            reference = backend->keep_reference(thread, reference);
        thread->is_java = true;
    }
    threads_unlock();
    delete_reference(jni, reference);
    if (thread)
        read_name(description->tid, jni, java_thread);
}

static void JNICALL on_thread_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread java_thread) {
    (void)jvmti;
    struct thread_description description = describe_current_thread();
    if (!own_thread_is(description.tid))
        join(++last_turn, &description, jni, java_thread, true);
}

/* Returns a reference to delete once the list is unlocked, or NULL. */
static jthread leave(struct thread *thread) {
    const struct backend *backend = backend_in_use;
    thread->is_java = false;
    thread->vm_thread = 0;
    return backend->keep_reference ? backend->keep_reference(thread, NULL) : NULL;
}

/* The timer stays: the thread may only be detaching, and its way out costs time too. */
static void JNICALL on_thread_end(jvmtiEnv *jvmti, JNIEnv *jni, jthread java_thread) {
    (void)jvmti, (void)java_thread;
    pid_t tid = current_thread_id();
    if (own_thread_is(tid))
        return;
    jthread reference = NULL;
    threads_lock();
    struct thread *thread = is_following ? threads_keep_current(tid) : NULL;
    if (thread) {
        reference = leave(thread);
        thread->has_left_jvm = true;
        labels_release_from_thread(thread);
        span_cells_release_from_thread(thread);
    }
    threads_unlock();
    delete_reference(jni, reference);
}

/* If the thread ends meanwhile, a scan removes its slot. */
static void adopt(JNIEnv *jni, jthread java_thread) {
    uint64_t turn = ++last_turn;
    struct thread_description description;
    if (backend_in_use->describe_thread(jni, java_thread, &description) &&
        !own_thread_is(description.tid))
        join(turn, &description, jni, java_thread, false);
}

static bool adopt_all(JNIEnv *jni) {
    jvmtiEnv *jvmti = thread_jvmti;
    jint count;
    jthread *java_threads;
    if ((*jvmti)->GetAllThreads(jvmti, &count, &java_threads) != JVMTI_ERROR_NONE)
        return false;
    /* -Xcheck:jni holds the references that JVMTI has just made against us. */
    if ((*jni)->EnsureLocalCapacity(jni, count + 16) != JNI_OK)
        (*jni)->ExceptionClear(jni);
    for (jint i = 0; i < count; i++) {
        adopt(jni, java_threads[i]);
        (*jni)->DeleteLocalRef(jni, java_threads[i]);
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)java_threads);
    return true;
}

/* While any event is on that can be chosen thread by thread, as ThreadEnd can and ThreadStart
 * cannot, these JDKs make 300 bytes of state for each virtual thread that starts. */
static bool has_eager_state(void) {
    int version = jvm_feature_version();
    return version >= FIRST_JDK_WITH_EAGER_STATE && version <= LAST_JDK_WITH_EAGER_STATE;
}

static bool needs_thread_end(JNIEnv *jni) {
    return !has_eager_state() || !backend_in_use->watches_for_leaving ||
           !backend_in_use->watches_for_leaving(jni);
}

static void JNICALL ignore_thread(jvmtiEnv *jvmti, JNIEnv *jni, jthread java_thread) {
    (void)jvmti, (void)jni, (void)java_thread;
}

/* There, a thread that attaches while allocations are sampled gets a state that is incomplete
 * (JDK-8319935). When all such events have been off and one comes on, it gets a second. The first
 * then outlives the thread, and the JVM writes to freed memory. So one of them stays on. */
void java_threads_expect_allocation_samples(void) {
    static bool is_on;
    if (is_on || !has_eager_state())
        return;
    const jvmtiEventCallbacks callbacks = {.ThreadEnd = ignore_thread};
    jvmtiEnv *jvmti = jvm_new_jvmti();
    is_on = jvmti &&
            (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) == JVMTI_ERROR_NONE &&
            jvm_set_event(jvmti, JVMTI_EVENT_THREAD_END, true);
    if (is_on)
        log_info("to avoid a fault of this JDK, it will keep a record of each thread from now on");
    else
        notice_raise("alloc_fault", LOG_LEVEL_WARN,
                     "this JDK may crash if it is profiled again after alloc has been stopped");
}

bool java_threads_follow(JNIEnv *jni, struct error *error) {
    const jvmtiEventCallbacks callbacks = {.ThreadStart = on_thread_start,
                                           .ThreadEnd = on_thread_end};
    is_following = true;
    if (!thread_jvmti)
        thread_jvmti = jvm_new_jvmti();
    jvmtiEnv *jvmti = thread_jvmti;
    /* No capability is asked for: any would make the JVM expect classes to be redefined. */
    return (jvmti &&
            (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) == JVMTI_ERROR_NONE &&
            jvm_set_event(jvmti, JVMTI_EVENT_THREAD_END, needs_thread_end(jni)) &&
            jvm_set_event(jvmti, JVMTI_EVENT_THREAD_START, true) && adopt_all(jni)) ||
           fail(error, "the JVM will not report its threads");
}

static void JNICALL on_set_name(JNIEnv *jni, jthread java_thread, jstring name) {
    struct thread_description description;
    if (wants_names && backend_in_use->describe_thread(jni, java_thread, &description))
        read_name(description.tid, jni, java_thread);
    set_name_function *original = (set_name_function *)native_hook_original(&rename_hook);
    if (original)
        original(jni, java_thread, name);
}

void java_threads_want_names(JNIEnv *jni, bool are_wanted) {
    if (!are_wanted)
        native_hook_remove(&rename_hook, jni);
    if (atomic_exchange(&wants_names, are_wanted) || !are_wanted)
        return;
    bool sees_renames = native_hook_install(&rename_hook, jni);
    if (!adopt_all(jni) || !sees_renames)
        notice_raise("thread_names", LOG_LEVEL_INFO,
                     "on this JVM, threads keep the names that they had when they were first seen");
}

void java_threads_forget(JNIEnv *jni) {
    is_following = false;
    java_threads_want_names(jni, false);
    if (thread_jvmti && (!jvm_set_event(thread_jvmti, JVMTI_EVENT_THREAD_START, false) ||
                         !jvm_set_event(thread_jvmti, JVMTI_EVENT_THREAD_END, false)))
        jvm_note_left_on("its reports of threads");
    threads_lock();
    for (struct thread *thread = NULL; (thread = thread_after(thread));) {
        jthread reference = leave(thread);
        thread->has_left_jvm = false;
        /* Its id may be another thread's by the next start. */
        if (!thread->announces_exit)
            thread->stack_high = 0;
        threads_unlock();
        delete_reference(jni, reference);
        threads_lock();
    }
    threads_unlock();
}
