#include "agent/session/sampling.h"

#include "agent/base/fault_guard.h"
#include "agent/capture/capture.h"
#include "agent/jvm/jvm.h"
#include "agent/jvm/renames.h"
#include "agent/session/drain.h"
#include "agent/sources/cpu/flight_recorder.h"
#include "agent/sources/cpu/timers.h"
#include "agent/sources/demand.h"
#include "agent/sources/events.h"
#include "agent/sources/wall/wall.h"
#include "agent/threads/threads.h"

#include <pthread.h>
#include <unistd.h>

enum {
    /* For frames that are walked but not shown, and so must not count towards the depth limit. */
    DEPTH_SLACK = 128
};

static struct {
    pthread_mutex_t lock;
    bool is_open;
    bool is_ready; /* the JVM has finished starting */
    atomic_bool is_halted;
    const struct backend *_Atomic backend;
    bool has_failed;
    struct error failure;
    struct demand demand;
} sampling = {.lock = PTHREAD_MUTEX_INITIALIZER};

const struct backend *sampling_backend(void) {
    return sampling.backend;
}

static bool demand_task(void *demand, struct error *error) {
    (void)error;
    struct recording **recordings = drain_recordings();
    for (size_t i = 0; i < SESSION_LIMIT; i++) {
        if (recordings[i])
            demand_add(demand, &recordings[i]->options);
    }
    return true;
}

struct backend_change {
    const struct backend *backend;
    char jvm[256];
};

static bool backend_task(void *argument, struct error *error) {
    const struct backend_change *change = argument;
    return drain_use_backend(change->backend, change->jvm, error);
}

static bool use_backend(const struct backend *backend, JNIEnv *jni, struct error *error) {
    struct backend_change change = {.backend = backend};
    jvm_describe(change.jvm, sizeof change.jvm);
    if (!drain_call(backend_task, &change, error))
        return false;
    sampling.backend = backend;
    jvm_set_event(jvm_jvmti(), JVMTI_EVENT_THREAD_END, true);
    jvm_set_event(jvm_jvmti(), JVMTI_EVENT_THREAD_START, true);
    threads_adopt_all(backend, jvm_jvmti(), jni);
    return true;
}

static bool begin(JNIEnv *jni, struct error *error) {
    /* -Xcheck:jni would report the guard, on the application's standard output. */
    static bool is_guard_decided;
    if (!is_guard_decided && !backend_jvm_flag("CheckJNICalls"))
        fault_guard_install();
    is_guard_decided = true;

    const struct backend *backend = backend_start(jvm_jvmti(), jni, &sampling.failure);
    sampling.has_failed = !backend;
    if (!backend || !use_backend(backend, jni, error))
        return false;
    flight_recorder_make_way();
    jvm_set_event(jvm_jvmti(), JVMTI_EVENT_CLASS_PREPARE, true);
    return true;
}

static bool apply(const struct demand *demand, JNIEnv *jni, struct error *error) {
    bool is_on = demand->depth > 0;
    if (is_on && (sampling.has_failed || (!sampling.backend && !begin(jni, error))))
        return sampling.has_failed && fail(error, "%s", sampling.failure.text);
    if (!sampling.backend)
        return true;
    if ((demand->cpu_interval || demand->wall_interval) && !timers_open(demand->signal, error))
        return false;

    capture_state.wants_lines = demand->lines;
    capture_state.wants_names = demand->thread_names;
    if (demand->thread_names && !sampling.demand.thread_names) {
        renames_follow(jni);
        threads_adopt_all(sampling.backend, jvm_jvmti(), jni);
    }
    capture_state.depth = is_on ? smaller(demand->depth + DEPTH_SLACK, WALK_DEPTH_LIMIT) : 0;
    if (is_on)
        threads_scan();
    timers_set_interval(sampling.is_halted ? 0 : demand->cpu_interval);
    sampling.demand = *demand;
    return events_apply(demand, jni, error);
}

static bool update(struct demand *demand, struct error *error) {
    if (!sampling.is_ready || sampling.is_halted)
        return true;
    struct jvm_visit visit;
    if (!drain_call(demand_task, demand, error) || !jvm_enter(&visit, error))
        return false;
    bool is_applied = apply(demand, visit.jni, error);
    jvm_leave(&visit);
    return is_applied;
}

bool sampling_update(struct error *error) {
    pthread_mutex_lock(&sampling.lock);
    bool is_updated = update(&(struct demand){0}, error);
    pthread_mutex_unlock(&sampling.lock);
    return is_updated;
}

void sampling_halt(void) {
    sampling.is_halted = true;
    capture_state.depth = 0;
    wall_set_interval(0);
    timers_halt();
}

static void give_up(const struct error *error, bool is_strict) {
    log_error("%s; %s", error->text,
              is_strict ? "the JVM ends" : "the application runs unprofiled");
    session_abandon_all();
    if (is_strict)
        _exit(1);
}

static void JNICALL on_vm_init(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread) {
    (void)jvmti, (void)jni, (void)thread;
    struct demand demand = {0};
    struct error error;
    pthread_mutex_lock(&sampling.lock);
    sampling.is_ready = true;
    bool is_running = !drain_is_running() || update(&demand, &error);
    pthread_mutex_unlock(&sampling.lock);
    if (!is_running)
        give_up(&error, demand.strict);
}

static void JNICALL on_vm_death(jvmtiEnv *jvmti, JNIEnv *jni) {
    (void)jvmti, (void)jni;
    events_jvm_ends();
    session_stop_for_exit();
}

static void JNICALL on_thread_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread) {
    threads_joined_jvm(sampling.backend, jvmti, jni, thread);
}

static void JNICALL on_thread_end(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread) {
    (void)jvmti, (void)thread;
    threads_left_jvm(sampling.backend, jni);
}

/* False if no back end is left. */
static bool verify_backend(jvmtiEnv *jvmti, JNIEnv *jni) {
    const struct backend *backend = sampling.backend;
    if (!backend_verify(jvmti, jni, &backend, &sampling.failure))
        return true;
    jvm_set_event(jvm_jvmti(), JVMTI_EVENT_CLASS_PREPARE, false);
    sampling.has_failed =
        !backend || (backend != sampling.backend && !use_backend(backend, jni, &sampling.failure));
    return !sampling.has_failed;
}

static void JNICALL on_class_prepare(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jclass class) {
    (void)thread, (void)class;
    if (pthread_mutex_trylock(&sampling.lock) != 0)
        return;
    bool is_sound = sampling.has_failed || verify_backend(jvmti, jni);
    pthread_mutex_unlock(&sampling.lock);
    if (!is_sound)
        give_up(&sampling.failure, false);
}

static bool open_once(JavaVM *java_vm, enum backend_choice choice, struct error *error) {
    if (!jvm_open(java_vm, error) || !threads_open(error))
        return false;
    backend_prepare(java_vm, choice);
    const jvmtiEventCallbacks callbacks = {.VMInit = on_vm_init,
                                           .VMDeath = on_vm_death,
                                           .ThreadStart = on_thread_start,
                                           .ThreadEnd = on_thread_end,
                                           .ClassPrepare = on_class_prepare};
    jvmtiEnv *jvmti = jvm_jvmti();
    if ((*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) != JVMTI_ERROR_NONE)
        return fail(error, "the JVM takes no JVMTI callbacks");
    jvm_set_event(jvm_jvmti(), JVMTI_EVENT_VM_INIT, true);
    jvm_set_event(jvm_jvmti(), JVMTI_EVENT_VM_DEATH, true);
    sampling.is_ready = jvm_is_live();
    return true;
}

bool sampling_open(JavaVM *java_vm, enum backend_choice choice, struct error *error) {
    pthread_mutex_lock(&sampling.lock);
    bool is_open = sampling.is_open = sampling.is_open || open_once(java_vm, choice, error);
    pthread_mutex_unlock(&sampling.lock);
    return is_open;
}
