#include "agent/sources/lock/long_waits.h"

#include "agent/jvm/hotspot/backend.h"
#include "agent/jvm/jvm.h"
#include "agent/sources/lock/blockers.h"
#include "agent/sources/lock/deadlock.h"
#include "agent/sources/lock/holders.h"
#include "agent/sources/lock/monitors.h"
#include "agent/sources/lock/unmounted_waits.h"

#include <stdlib.h>

enum {
    LOCAL_REFERENCES = 16
};

struct report {
    size_t count;
    struct wait_edge edges[MOST_WAIT_EDGES];
};

/* The waits that began unheard, for as long as they last. */
static struct {
    struct early_wait {
        jweak thread;
        uint32_t lock;
    } * waits;
    size_t count;
} early;

/* False if the platform thread waits for no lock. */
static bool read_wait(JNIEnv *jni, jthread thread, struct waiter *waiter) {
    jvmtiEnv *jvmti = jvm_jvmti();
    struct thread_description description;
    jint state;
    if (!thread || (*jvmti)->GetThreadState(jvmti, thread, &state) != JVMTI_ERROR_NONE)
        return false;
    *waiter = (struct waiter){.thread = thread,
                              .is_parked = state & JVMTI_THREAD_STATE_PARKED,
                              .is_timed = state & JVMTI_THREAD_STATE_WAITING_WITH_TIMEOUT};
    if (waiter->is_parked) {
        waiter->lock = blockers_lock_of(jni, thread);
    } else if (state & JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER &&
               backend_in_use->describe_thread(jni, thread, &description)) {
        const struct thread *found = thread_find(description.tid);
        waiter->monitor = found ? monitors_awaited_by(found) : 0;
    }
    if (!waiter->lock && !waiter->monitor)
        return false;
    waiters_identify_lock(jvmti, waiter);
    return true;
}

static bool push_frame(JNIEnv *jni) {
    jint status = (*jni)->PushLocalFrame(jni, LOCAL_REFERENCES);
    return !jvm_failed(jni) && status == JNI_OK;
}

void long_waits_begin(JNIEnv *jni) {
    if (!push_frame(jni))
        return;
    jint count;
    jthread *threads = hotspot_list_threads(jvm_jvmti(), jni, &count);
    early.waits = count ? calloc(count, sizeof *early.waits) : NULL;
    for (jint i = 0; early.waits && i < count; i++) {
        struct waiter waiter;
        if (!read_wait(jni, threads[i], &waiter))
            continue;
        (*jni)->DeleteLocalRef(jni, waiter.lock);
        jweak thread = (*jni)->NewWeakGlobalRef(jni, threads[i]);
        if (!jvm_failed(jni) && thread)
            early.waits[early.count++] = (struct early_wait){thread, waiter.lock_id};
    }
    jvmti_free(jvm_jvmti(), threads);
    (*jni)->PopLocalFrame(jni, NULL);
}

static void describe(const struct waiter *waiter, JNIEnv *jni, struct wait_edge *edge) {
    jvmtiEnv *jvmti = jvm_jvmti();
    jvmtiThreadInfo info;
    char *signature;
    if ((*jvmti)->GetThreadInfo(jvmti, waiter->thread, &info) != JVMTI_ERROR_NONE)
        info.name = NULL;
    if (!waiter->lock ||
        (*jvmti)->GetClassSignature(jvmti, (*jni)->GetObjectClass(jni, waiter->lock), &signature,
                                    NULL) != JVMTI_ERROR_NONE)
        signature = NULL;
    deadlock_describe(edge, info.name ? info.name : "", signature);
    jvmti_free(jvmti, info.name);
    jvmti_free(jvmti, signature);
}

/* Thousands may queue behind a deadlock. One of them is enough to make each holder known. */
static bool adds_something(const struct report *report, uint32_t lock, uint64_t thread) {
    bool is_new_lock = true;
    for (size_t i = 0; i < report->count; i++) {
        if (report->edges[i].waiter == thread)
            return false;
        is_new_lock &= report->edges[i].lock != lock;
    }
    return is_new_lock || deadlock_is_awaited(thread);
}

static void add_edge(struct report *report, JNIEnv *jni, const struct waiter *waiter) {
    if (report->count == MOST_WAIT_EDGES || waiter->is_timed ||
        (waiter->is_parked && !blockers_is_owners_alone(jni, waiter->lock)))
        return;
    struct wait_edge edge = {.waiter = holders_name_thread(jni, waiter->thread),
                             .mark = (uint64_t)waiter->since,
                             .lock = waiter->lock_id};
    struct holder holder;
    if (!edge.waiter || !adds_something(report, waiter->lock_id, edge.waiter) ||
        !holders_find(jni, waiter, &holder))
        return;
    /* Only the drain thread can tell what such a one waits for, or who an anonymous one is. */
    if (!holder.thread)
        unmounted_waits_want_holder(waiter->lock_id, &holder);
    if (!(edge.holder = holders_name_holder(&holder)))
        return;
    describe(waiter, jni, &edge);
    report->edges[report->count++] = edge;
}

static void forget_early(JNIEnv *jni, size_t i) {
    (*jni)->DeleteWeakGlobalRef(jni, early.waits[i].thread);
    early.waits[i] = early.waits[--early.count];
}

bool long_waits_report(JNIEnv *jni, int64_t now) {
    static struct report report;
    report.count = 0;
    bool are_any = false;
    struct waiter waiter;
    for (uint32_t place = waiters_highest(); place > 0; place--) {
        if (!waiters_lock_at(place) || !push_frame(jni))
            continue;
        are_any = true;
        if (waiters_read(jni, place, &waiter) && now - waiter.since >= DEADLOCK_PERIOD / 2)
            add_edge(&report, jni, &waiter);
        (*jni)->PopLocalFrame(jni, NULL);
    }
    for (size_t i = early.count; i > 0 && push_frame(jni); i--) {
        if (read_wait(jni, (*jni)->NewLocalRef(jni, early.waits[i - 1].thread), &waiter) &&
            waiter.lock_id == early.waits[i - 1].lock)
            add_edge(&report, jni, &waiter);
        else
            forget_early(jni, i - 1);
        (*jni)->PopLocalFrame(jni, NULL);
    }
    deadlock_report(EDGES_OF_WATCHER, report.edges, report.count);
    return are_any || early.count > 0;
}

void long_waits_end(JNIEnv *jni) {
    while (early.count > 0)
        forget_early(jni, 0);
    free(early.waits);
    early.waits = NULL;
    deadlock_report(EDGES_OF_WATCHER, NULL, 0);
}
