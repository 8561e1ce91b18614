/* The event `lock`: hears when threads begin and end waiting for locks. */
#include "agent/base/notices.h"
#include "agent/capture/java_sample.h"
#include "agent/jvm/jvm.h"
#include "agent/jvm/native_hook.h"
#include "agent/jvm/virtual_threads.h"
#include "agent/profile/window.h"
#include "agent/sources/lock/blockers.h"
#include "agent/sources/lock/waits.h"
#include "agent/sources/source.h"

#include <stdatomic.h>

/* Waits that have ended keep their tickets until they are counted. */
#define COUNTING_PERIOD (250 * MILLISECOND)

typedef void JNICALL park_function(JNIEnv *jni, jobject unsafe, jboolean is_absolute, jlong time);
static park_function on_park;

static struct native_hook park_hook = {
    .method_name = "park", .signature = "(ZJ)V", .replacement = (void *)on_park};
static jvmtiEnv *lock_jvmti;
static atomic_bool is_on;
static bool follows_virtual_threads;

/* JVMTI's storage for a thread goes with a virtual one from carrier to carrier. It may still hold a
 * wait that ended while the event was off. */
static wait_token current_wait(jvmtiEnv *jvmti) {
    void *token;
    bool is_read = (*jvmti)->GetThreadLocalStorage(jvmti, NULL, &token) == JVMTI_ERROR_NONE;
    return is_read && waits_is_open((wait_token)token) ? (wait_token)token : 0;
}

static void begin_wait(jvmtiEnv *jvmti, JNIEnv *jni, enum wait_kind kind, jobject lock) {
    if (current_wait(jvmti))
        return;
    wait_token token = waits_begin(jvmti, jni, kind, lock);
    if ((*jvmti)->SetThreadLocalStorage(jvmti, NULL, (void *)token) != JVMTI_ERROR_NONE)
        waits_end(jvmti, jni, token, NULL);
}

static void end_wait(jvmtiEnv *jvmti, JNIEnv *jni, wait_token token, jobject lock) {
    bool is_cleared = (*jvmti)->SetThreadLocalStorage(jvmti, NULL, NULL) == JVMTI_ERROR_NONE;
    waits_end(jvmti, jni, token, is_cleared ? lock : NULL);
}

static void JNICALL on_monitor_wait(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor) {
    (void)thread;
    begin_wait(jvmti, jni, WAIT_MONITOR, monitor);
}

static void JNICALL on_monitor_won(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor) {
    (void)thread;
    wait_token token = current_wait(jvmti);
    if (token && waits_kind(token) == WAIT_MONITOR)
        end_wait(jvmti, jni, token, monitor);
}

/* A virtual thread parks by leaving its carrier. */
static void JNICALL on_unmount(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread) {
    jobject lock = blockers_lock_of(jni, thread);
    if (lock)
        begin_wait(jvmti, jni, WAIT_PARK, lock);
}

static void JNICALL on_mount(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread) {
    wait_token token = current_wait(jvmti);
    if (token && waits_kind(token) == WAIT_PARK)
        end_wait(jvmti, jni, token, blockers_lock_of(jni, thread));
}

__attribute__((noinline)) static jobject lock_to_park_for(JNIEnv *jni) {
    jthread thread;
    bool is_known = (*lock_jvmti)->GetCurrentThread(lock_jvmti, &thread) == JVMTI_ERROR_NONE;
    return is_known && thread ? blockers_lock_of(jni, thread) : NULL;
}

static void JNICALL on_park(JNIEnv *jni, jobject unsafe, jboolean is_absolute, jlong time) {
    park_function *park = (park_function *)native_hook_original(&park_hook);
    if (!park)
        return; /* parking may always end early */
    jobject lock = is_on ? lock_to_park_for(jni) : NULL;
    if (!lock) {
        park(jni, unsafe, is_absolute, time);
        return;
    }
    wait_token token = waits_begin(lock_jvmti, jni, WAIT_PARK, lock);
    park(jni, unsafe, is_absolute, time);
    waits_end(lock_jvmti, jni, token, (*jni)->ExceptionCheck(jni) ? NULL : lock);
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
    bool knows_locks = blockers_open(jni);
    follows_virtual_threads = knows_locks &&
                              virtual_threads_subscribe(lock_jvmti, on_mount, on_unmount) &&
                              virtual_threads_report(lock_jvmti, true);
    if (!knows_locks || !native_hook_install(&park_hook, jni))
        notice_raise("lock", LOG_LEVEL_WARN,
                     "on this JVM, lock sees only monitors, not the locks of java.util.concurrent");
    else if (!follows_virtual_threads && virtual_threads_exist())
        notice_raise("lock", LOG_LEVEL_WARN,
                     "on this JVM, lock does not see virtual threads wait for the locks of "
                     "java.util.concurrent");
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
    waits_end_all();
    is_on = subscribe(setup->jni) && report_monitors(true);
    return is_on || fail(error, "the JVM will not report contended monitors");
}

static void stop(JNIEnv *jni) {
    if (!jni)
        return;
    if ((atomic_exchange(&is_on, false) && !report_monitors(false)) ||
        (follows_virtual_threads && !virtual_threads_report(lock_jvmti, false)))
        jvm_note_left_on("its reports of waits for locks");
    native_hook_remove(&park_hook, jni);
    waits_end_all();
}

static void record(const struct observation *observation) {
    struct observation trimmed = java_sample_without_stubs(observation);
    windows_record(&trimmed);
    waits_observe(observation->sample);
}

static int64_t tick(int64_t now) {
    waits_count(now);
    return is_on ? COUNTING_PERIOD : INT64_MAX;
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
    .record = record,
    .tick = tick,
    .settle = settle,
    .memory = waits_memory,
};
