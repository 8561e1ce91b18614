/* The event `lock` hears when threads begin and end waiting for locks, and the event `holder`
 * blames that time on the threads that held them. */
#include "agent/base/notices.h"
#include "agent/jvm/jvm.h"
#include "agent/jvm/native_hook.h"
#include "agent/options/options.h"
#include "agent/sources/cpu/timers.h"
#include "agent/sources/lock/blame.h"
#include "agent/sources/lock/blockers.h"
#include "agent/sources/lock/holders.h"
#include "agent/sources/lock/monitors.h"
#include "agent/sources/lock/unmounted_waits.h"
#include "agent/sources/lock/watcher.h"
#include "agent/sources/source.h"
#include "agent/sources/wall/virtual_stack.h"
#include "agent/sources/wall/wall.h"

#include <stdatomic.h>

/* Waits that have ended keep their tickets until they are counted. */
#define COUNTING_PERIOD (250 * MILLISECOND)

typedef void JNICALL park_function(JNIEnv *jni, jobject unsafe, jboolean is_absolute, jlong time);
static park_function on_park;

static struct native_hook park_hook = {
    .method_name = "park", .signature = "(ZJ)V", .replacement = (void *)on_park};
static jvmtiEnv *lock_jvmti;
static atomic_bool is_on;
static atomic_bool can_read_jvm;

/* JVMTI's storage for a thread goes with a virtual one from carrier to carrier. It may still hold a
 * wait that ended while the event was off. */
static waiter_handle current_wait(jvmtiEnv *jvmti) {
    void *handle;
    bool is_read = (*jvmti)->GetThreadLocalStorage(jvmti, NULL, &handle) == JVMTI_ERROR_NONE;
    return is_read && waiters_is_open((waiter_handle)handle) ? (waiter_handle)handle : 0;
}

static void JNICALL on_monitor_wait(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor) {
    if (current_wait(jvmti))
        return;
    struct waiter waiter = {
        .thread = thread, .lock = monitor, .monitor = monitors_being_entered(jni, monitor)};
    waiter_handle handle = waiters_begin(jvmti, jni, &waiter);
    if ((*jvmti)->SetThreadLocalStorage(jvmti, NULL, (void *)handle) != JVMTI_ERROR_NONE)
        waiters_end(jvmti, jni, handle, NULL, false);
}

static void JNICALL on_monitor_won(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor) {
    (void)thread;
    waiter_handle handle = current_wait(jvmti);
    if (!handle)
        return;
    bool is_cleared = (*jvmti)->SetThreadLocalStorage(jvmti, NULL, NULL) == JVMTI_ERROR_NONE;
    waiters_end(jvmti, jni, handle, is_cleared ? monitor : NULL, false);
}

/* 0 if the thread parks for something else. */
__attribute__((noinline)) static waiter_handle begin_park(JNIEnv *jni, bool is_timed,
                                                          jobject *lock) {
    struct waiter waiter = {.is_parked = true, .is_timed = is_timed};
    if ((*lock_jvmti)->GetCurrentThread(lock_jvmti, &waiter.thread) != JVMTI_ERROR_NONE ||
        !waiter.thread || !(*lock = waiter.lock = blockers_lock_of(jni, waiter.thread)))
        return 0;
    return waiters_begin(lock_jvmti, jni, &waiter);
}

static void JNICALL on_park(JNIEnv *jni, jobject unsafe, jboolean is_absolute, jlong time) {
    park_function *park = (park_function *)native_hook_original(&park_hook);
    if (!park)
        return; /* parking may always end early */
    jobject lock = NULL;
    waiter_handle handle = is_on ? begin_park(jni, is_absolute || time, &lock) : 0;
    park(jni, unsafe, is_absolute, time);
    if (handle)
        waiters_end(lock_jvmti, jni, handle, (*jni)->ExceptionCheck(jni) ? NULL : lock, true);
}

static bool subscribe(JNIEnv *jni) {
    const jvmtiCapabilities capabilities = {.can_generate_monitor_events = 1};
    const jvmtiEventCallbacks callbacks = {.MonitorContendedEnter = on_monitor_wait,
                                           .MonitorContendedEntered = on_monitor_won};
    if (!lock_jvmti)
        lock_jvmti = jvm_new_jvmti();
    if (!lock_jvmti || !jvm_subscribe(lock_jvmti, &capabilities, &callbacks))
        return false;

    park_hook.class_name =
        jvm_feature_version() > 8 ? "jdk/internal/misc/Unsafe" : "sun/misc/Unsafe";
    if (!blockers_open(jni) || !native_hook_install(&park_hook, jni))
        notice_raise("lock", LOG_LEVEL_WARN,
                     "on this JVM, lock sees only monitors, not the locks of java.util.concurrent");
    can_read_jvm = holders_open(jni);
    unmounted_waits_start(jni, can_read_jvm);
    return true;
}

static bool report_monitors(bool are_wanted) {
    return jvm_set_event(lock_jvmti, JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, are_wanted) &&
           jvm_set_event(lock_jvmti, JVMTI_EVENT_MONITOR_CONTENDED_ENTER, are_wanted);
}

static bool start(const struct source_setup *setup, struct error *error) {
    waits_set_threshold(setup->rate);
    if (is_on)
        return true;
    /* Some may have begun just as the event was stopped. */
    waiters_end_all();
    is_on = subscribe(setup->jni) && report_monitors(true);
    if (!is_on)
        return fail(error, "the JVM will not report contended monitors");
    struct error problem;
    if (can_read_jvm && !watcher_start(setup->jni, &problem))
        notice_raise("holder", LOG_LEVEL_WARN, "%s, so holders and deadlocks are not found",
                     problem.text);
    return true;
}

static void stop(JNIEnv *jni) {
    if (!jni)
        return;
    watcher_stop();
    unmounted_waits_stop();
    if (atomic_exchange(&is_on, false) && !report_monitors(false))
        jvm_note_left_on("its reports of waits for locks");
    native_hook_remove(&park_hook, jni);
    waiters_end_all();
}

static int64_t tick(int64_t now) {
    static int64_t next_count;
    int64_t wait = unmounted_waits_tick(now);
    if (now >= next_count || !is_on) {
        waits_count(clock_now(CLOCK_MONOTONIC));
        next_count = now + COUNTING_PERIOD;
    }
    return is_on ? sooner(wait, next_count - now) : INT64_MAX;
}

static size_t memory(void) {
    return waits_memory() + waiters_memory() + blame_memory() + unmounted_waits_memory();
}

static void settle(void) {
    waits_count(clock_now(CLOCK_MONOTONIC));
}

const struct source lock_source = {
    .type = {.name = "lock",
             .help = "Also record waits for locks; shorter ones are sampled (10us)",
             .unit = UNIT_NANOSECONDS,
             .rate_kind = RATE_TIME,
             .default_rate = 10 * MICROSECOND},
    .counts_without_samples = true,
    .start = start,
    .stop = stop,
    .halt = watcher_stop,
    .record = waits_record,
    .tick = tick,
    .settle = settle,
    .memory = memory,
};

/* Without holders the waits are still worth having, and all their time is of unknown holders. */
static bool start_holders(const struct source_setup *setup, struct error *error) {
    (void)error;
    struct error problem;
    if (!can_read_jvm)
        notice_raise("holder", LOG_LEVEL_INFO,
                     "only the hotspot back end can tell who holds a lock, or find a deadlock");
    else if (timers_open(setup->options->signal, &problem))
        holders_are_wanted = true;
    else
        notice_raise("holder", LOG_LEVEL_WARN, "%s, so the holders of locks are unknown",
                     problem.text);
    waiters_ring();
    return true;
}

static void stop_holders(JNIEnv *jni) {
    (void)jni;
    holders_are_wanted = false;
}

static void record_holder(const struct observation *observation) {
    struct observation refined = *observation;
    struct sample sample = *observation->sample;
    if (sample.state != THREAD_STATE_RUNNING)
        sample.state = wall_state_of_wait(observation);
    virtual_stack_refine_mounted(&refined.stack, &sample);
    refined.sample = &sample;
    blame_record_holder(&refined);
}

static int64_t keep_signal(int64_t now) {
    if (holders_are_wanted)
        timers_maintain(now, false);
    return INT64_MAX;
}

const struct source holder_source = {
    .type = {.name = "holder",
             .selection = SELECT_WITH_PARTNER,
             .partner = "lock",
             .unit = UNIT_NANOSECONDS,
             .traits = TRAIT_DETAIL_ONLY},
    .start = start_holders,
    .stop = stop_holders,
    .record = record_holder,
    .tick = keep_signal,
};
