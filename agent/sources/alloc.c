#include "agent/sources/alloc.h"

#include "agent/capture/java_sample.h"
#include "agent/jvm/jvm.h"
#include "agent/session/sampling.h"
#include "agent/sources/live.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    FIRST_JDK_WITH_SAMPLING = 11
};

static struct {
    pthread_mutex_t lock;
    jvmtiEnv *jvmti;
    bool is_on;
    _Atomic uint64_t interval;
    atomic_bool tracks_objects;
} alloc = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* The JVM picks bytes at random, one in `interval`, so larger objects are the likelier to be hit.
 */
static uint64_t bytes_stood_for(jlong size, uint64_t interval) {
    if (interval == 0 || size <= 0)
        return (uint64_t)size;
    return (uint64_t)((double)size / -expm1(-(double)size / (double)interval) + 0.5);
}

/* An object near the interval in size would likely have been sampled anyway. */
static bool is_false(JNIEnv *jni, jlong size) {
    const struct backend *backend = sampling_backend();
    return (uint64_t)size < alloc.interval / 4 && backend->is_false_allocation &&
           backend->is_false_allocation(jni, (size_t)size);
}

static void JNICALL on_allocation(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject object,
                                  jclass class, jlong size) {
    (void)thread;
    if (is_false(jni, size))
        return;
    struct sample sample = {.event = EVENT_ALLOC, .weight = bytes_stood_for(size, alloc.interval)};
    if (alloc.tracks_objects)
        live_track(object, &sample);
    java_sample_take(jvmti, jni, sample, class);
}

static const jvmtiCapabilities sampling = {.can_generate_sampled_object_alloc_events = 1};

static bool subscribe(struct error *error) {
    if (jvm_feature_version() < FIRST_JDK_WITH_SAMPLING)
        return fail(error, "alloc and live need JDK 11 or later");
    const jvmtiEventCallbacks callbacks = {.SampledObjectAlloc = on_allocation};
    if (!alloc.jvmti)
        alloc.jvmti = jvm_new_jvmti();
    return (alloc.jvmti && jvm_subscribe(alloc.jvmti, &sampling, &callbacks)) ||
           fail(error, "the JVM will not sample allocations, perhaps because another agent does");
}

/* A thread draws its first distance when it starts, so the interval is set as early as possible. */
bool alloc_prepare(uint64_t interval, struct error *error) {
    pthread_mutex_lock(&alloc.lock);
    bool is_ready = subscribe(error);
    if (is_ready && !alloc.is_on)
        (*alloc.jvmti)->SetHeapSamplingInterval(alloc.jvmti, (jint)interval);
    pthread_mutex_unlock(&alloc.lock);
    return is_ready;
}

static bool turn_on(const struct demand *demand, struct error *error) {
    if (!subscribe(error))
        return false;
    alloc.interval = demand->alloc_interval;
    (*alloc.jvmti)->SetHeapSamplingInterval(alloc.jvmti, (jint)demand->alloc_interval);
    alloc.is_on = jvm_set_event(alloc.jvmti, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, true);
    return alloc.is_on || fail(error, "the JVM will not report allocations");
}

/* Some JVMs let only one agent have the capability. */
static void turn_off(void) {
    jvm_set_event(alloc.jvmti, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, false);
    (*alloc.jvmti)->RelinquishCapabilities(alloc.jvmti, &sampling);
    alloc.is_on = false;
}

void alloc_abandon(void) {
    pthread_mutex_lock(&alloc.lock);
    if (alloc.jvmti && !alloc.is_on)
        turn_off();
    pthread_mutex_unlock(&alloc.lock);
}

bool alloc_apply(const struct demand *demand, struct error *error) {
    pthread_mutex_lock(&alloc.lock);
    bool is_applied = !demand->live || live_start(error);
    alloc.tracks_objects = demand->live && is_applied;
    if (demand->alloc)
        is_applied &= turn_on(demand, error);
    else if (alloc.is_on)
        turn_off();
    pthread_mutex_unlock(&alloc.lock);
    return is_applied;
}
