#include "agent/session/engine.h"

#include "agent/base/budget.h"
#include "agent/base/fault_guard.h"
#include "agent/base/notices.h"
#include "agent/capture/capture.h"
#include "agent/jvm/attached_thread.h"
#include "agent/jvm/backend.h"
#include "agent/jvm/java_threads.h"
#include "agent/jvm/jvm.h"
#include "agent/profile/lane_reader.h"
#include "agent/session/drain.h"
#include "agent/session/throttle.h"
#include "agent/sources/cpu/flight_recorder.h"
#include "agent/sources/source.h"
#include "agent/sources/sources.h"
#include "agent/threads/threads.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

enum {
    /* For frames that are walked but not shown, and so must not count towards the depth limit. */
    DEPTH_SLACK = 128
};

static struct {
    pthread_mutex_t lock;
    const struct engine_owner *owner; /* NULL until it is open */
    bool is_ready;                    /* the JVM has finished starting */
    atomic_bool is_halted;
    bool is_following;
    bool has_failed;
    struct error failure;
} engine = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Of each setting, the finest. Zeros ask for nothing. */
static void add_demand(struct options *demand, const struct options *options) {
    for (size_t event = 0; event < EVENT_LIMIT; event++) {
        const struct event_choice *asked = &options->events[event];
        if (asked->is_on &&
            (!demand->events[event].is_on || asked->rate < demand->events[event].rate))
            demand->events[event] = *asked;
    }
    demand->depth = (uint32_t)larger(demand->depth, options->depth);
    demand->memory_limit = larger(demand->memory_limit, options->memory_limit);
    if (options->cpu_limit > demand->cpu_limit)
        demand->cpu_limit = options->cpu_limit;
    demand->naming.lines |= options->naming.lines;
    demand->threads |= options->threads;
    demand->times |= options->times;
    demand->strict |= options->strict;
    if (!demand->signal)
        demand->signal = options->signal;
}

static bool demand_task(void *demand, struct error *error) {
    (void)error;
    struct session **sessions = drain_sessions();
    for (size_t i = 0; i < SESSION_LIMIT; i++) {
        if (sessions[i])
            add_demand(demand, &sessions[i]->options);
    }
    return true;
}

static bool lanes_task(void *unused, struct error *error) {
    (void)unused;
    cpu_set_t allowed;
    bool is_known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    return lane_reader_open(is_known ? (size_t)CPU_COUNT(&allowed) : LANE_LIMIT, error);
}

/* The JVM reports threads and classes only while something is sampled. */
static void follow_jvm(JNIEnv *jni) {
    engine.is_following = true;
    if (!java_threads_follow(jni, &engine.failure))
        engine.has_failed = true;
    else if (!backend_is_verified() && !jvm_set_event(jvm_jvmti(), JVMTI_EVENT_CLASS_PREPARE, true))
        notice_raise("unchecked", LOG_LEVEL_WARN,
                     "the stack walker cannot be checked against this JVM");
}

static void leave_jvm_alone(JNIEnv *jni) {
    engine.is_following = false;
    java_threads_forget(jni);
    flight_recorder_stop_watching();
    if (!jvm_set_event(jvm_jvmti(), JVMTI_EVENT_CLASS_PREPARE, false))
        jvm_note_left_on("its reports of classes");
}

static bool use_backend(const struct backend *backend, JNIEnv *jni) {
    if (backend)
        backend_in_use = backend;
    engine.has_failed = !backend || !drain_call(lanes_task, NULL, &engine.failure);
    if (!engine.has_failed)
        follow_jvm(jni);
    return !engine.has_failed;
}

static void begin(JNIEnv *jni) {
    jvm_read_name();
    /* -Xcheck:jni would report the guard, on the application's standard output. */
    if (backend_jvm_flag("CheckJNICalls"))
        fault_guard_forgo("-Xcheck:jni");
    else
        fault_guard_install();
    use_backend(backend_start(jvm_jvmti(), jni, &engine.failure), jni);
}

static bool apply(const struct options *demand, JNIEnv *jni, struct error *error) {
    bool is_on = demand->depth > 0;
    if (is_on)
        budget_set_limit(demand->memory_limit);
    if (is_on && !backend_in_use && !engine.has_failed)
        begin(jni);
    if (is_on && !engine.is_following && !engine.has_failed)
        follow_jvm(jni);
    if (is_on && engine.has_failed)
        return fail(error, "%s", engine.failure.text);
    if (!backend_in_use)
        return true;
    java_threads_want_names(jni, demand->threads || demand->times);
    capture_state.wants_lines = demand->naming.lines || demand->times;
    capture_state.thread_naming = demand->threads ? NAMING_EXACT
                                  : demand->times ? NAMING_RECENT
                                                  : NAMING_NONE;
    capture_state.depth = is_on ? smaller(demand->depth + DEPTH_SLACK, WALK_DEPTH_LIMIT) : 0;
    if (is_on)
        threads_scan();
    bool is_applied = sources_apply(demand, jni, error);
    if (!is_on && engine.is_following)
        leave_jvm_alone(jni);
    if (engine.is_halted)
        engine_halt();
    return is_applied;
}

static bool update(struct options *demand, struct error *error) {
    if (!engine.is_ready || engine.is_halted)
        return true;
    struct jvm_visit visit;
    if (!drain_call(demand_task, demand, error) || !jvm_enter(&visit, error))
        return false;
    throttle_apply(demand);
    bool is_applied = apply(demand, visit.jni, error);
    jvm_leave(&visit);
    return is_applied;
}

bool engine_update(struct error *error) {
    pthread_mutex_lock(&engine.lock);
    bool is_updated = update(&(struct options){0}, error);
    pthread_mutex_unlock(&engine.lock);
    return is_updated;
}

/* Most JVMTI calls fail on a thread that is not attached, such as the control thread. */
bool engine_prepare(struct options *options, struct error *error) {
    pthread_mutex_lock(&engine.lock);
    struct jvm_visit visit;
    bool is_attached = engine.is_ready && jvm_enter(&visit, error);
    bool is_prepared = (is_attached || !engine.is_ready) && sources_prepare(options, error);
    if (is_attached)
        jvm_leave(&visit);
    pthread_mutex_unlock(&engine.lock);
    return is_prepared;
}

void engine_abandon(void) {
    pthread_mutex_lock(&engine.lock);
    struct jvm_visit visit;
    bool is_attached = engine.is_ready && !engine.is_halted && jvm_enter(&visit, NULL);
    sources_abandon();
    if (is_attached)
        jvm_leave(&visit);
    pthread_mutex_unlock(&engine.lock);
}

void engine_halt(void) {
    engine.is_halted = true;
    capture_state.depth = 0;
    sources_halt();
}

static void give_up(const struct error *error, bool is_strict) {
    log_error("%s; %s", error->text,
              is_strict ? "the JVM ends" : "the application runs unprofiled");
    engine.owner->on_failure();
    if (is_strict)
        _exit(1);
}

static void JNICALL on_vm_init(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread) {
    (void)jvmti, (void)jni, (void)thread;
    struct options demand = {0};
    struct error error;
    pthread_mutex_lock(&engine.lock);
    engine.is_ready = true;
    bool is_running = !drain_is_running() || update(&demand, &error);
    pthread_mutex_unlock(&engine.lock);
    if (!is_running)
        give_up(&error, demand.strict);
}

static void JNICALL on_vm_death(jvmtiEnv *jvmti, JNIEnv *jni) {
    (void)jvmti, (void)jni;
    sources_catch_up(true);
    engine.owner->on_exit();
    attached_threads_dismiss();
}

/* False if no back end is left. */
static bool verify_backend(jvmtiEnv *jvmti, JNIEnv *jni) {
    const struct backend *backend = backend_in_use;
    if (!backend_verify(jvmti, jni, &backend, &engine.failure))
        return true;
    if (!jvm_set_event(jvmti, JVMTI_EVENT_CLASS_PREPARE, false))
        jvm_note_left_on("its reports of classes");
    return backend == backend_in_use || use_backend(backend, jni);
}

static void JNICALL on_class_prepare(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jclass class) {
    (void)thread, (void)class;
    if (pthread_mutex_trylock(&engine.lock) != 0)
        return;
    bool is_sound = engine.has_failed || !engine.is_following || verify_backend(jvmti, jni);
    pthread_mutex_unlock(&engine.lock);
    if (!is_sound)
        give_up(&engine.failure, false);
}

static bool open_once(JavaVM *java_vm, enum backend_choice choice, struct error *error) {
    if (!jvm_open(java_vm, error) || !threads_open(error))
        return false;
    backend_prepare(java_vm, choice);
    const jvmtiEventCallbacks callbacks = {
        .VMInit = on_vm_init, .VMDeath = on_vm_death, .ClassPrepare = on_class_prepare};
    jvmtiEnv *jvmti = jvm_jvmti();
    if ((*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) != JVMTI_ERROR_NONE ||
        !jvm_set_event(jvmti, JVMTI_EVENT_VM_INIT, true) ||
        !jvm_set_event(jvmti, JVMTI_EVENT_VM_DEATH, true))
        return fail(error, "the JVM takes no JVMTI callbacks");
    engine.is_ready = jvm_is_live();
    return true;
}

bool engine_open(JavaVM *java_vm, enum backend_choice choice, const struct engine_owner *owner,
                 struct error *error) {
    pthread_mutex_lock(&engine.lock);
    bool is_open = engine.owner != NULL;
    engine.owner = owner;
    if (!is_open && !(is_open = open_once(java_vm, choice, error)))
        engine.owner = NULL;
    pthread_mutex_unlock(&engine.lock);
    return is_open;
}
