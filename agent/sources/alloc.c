/* The event `alloc`: JVMTI's sampled allocations, as estimates of bytes. */
#include "agent/base/notices.h"
#include "agent/capture/java_sample.h"
#include "agent/jvm/backend.h"
#include "agent/jvm/java_threads.h"
#include "agent/jvm/jvm.h"
#include "agent/jvm/openj9/openj9.h"
#include "agent/profile/window.h"
#include "agent/sources/alloc_weight.h"
#include "agent/sources/live.h"
#include "agent/sources/source.h"
#include "agent/threads/threads.h"

#include <stdatomic.h>

enum {
    FIRST_JDK_WITH_SAMPLING = 11,
    FIRST_JDK_WITHOUT_OVERSHOOT = 14,
    FIRST_JDK_THAT_COUNTS_RIGHT = 25,
};

static struct {
    jvmtiEnv *jvmti;
    bool is_on;
    _Atomic uint64_t interval;
    atomic_uint run; /* counts the starts, and the changes of interval */
} alloc;

static double bytes_stood_for(JNIEnv *jni, jobject object, size_t size) {
    double interval = (double)alloc.interval;
    const struct backend *backend = backend_in_use;
    struct allocation allocation = {.size = size};
    struct thread *thread;
    if (jvm_feature_version() >= FIRST_JDK_THAT_COUNTS_RIGHT || interval == 0 || !backend ||
        !backend->describe_allocation || !backend->describe_allocation(jni, object, &allocation) ||
        !(thread = threads_current()))
        return alloc_weight((double)size, interval);
    uint64_t epoch = (uint64_t)alloc.run << 32 | thread->generation;
    if (thread->allocations.epoch != epoch)
        thread->allocations = (struct alloc_history){.epoch = epoch};
    return alloc_weight_corrected(&thread->allocations, &allocation, interval,
                                  jvm_feature_version() < FIRST_JDK_WITHOUT_OVERSHOOT);
}

static void JNICALL on_allocation(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject object,
                                  jclass class, jlong size) {
    (void)thread;

    struct sample sample = {.event = EVENT_ALLOC,
                            .weight = (uint64_t)(bytes_stood_for(jni, object, (size_t)size) + 0.5)};
    live_track(object, &sample);
    if (!java_sample_take(jvmti, jni, sample, class))
        live_lose_stack(sample.subject);
}

static const jvmtiCapabilities sampling = {.can_generate_sampled_object_alloc_events = 1};

/* OpenJ9 withdraws its offer before it runs any Java, unless an agent has taken it by then. An
 * offer that stands and is refused has gone to another agent. */
static bool fail_as_refused(struct error *error) {
    jvmtiEnv *jvmti = alloc.jvmti;
    jvmtiCapabilities offer;
    if (jvmti && openj9_is_running(jvmti) &&
        (*jvmti)->GetPotentialCapabilities(jvmti, &offer) == JVMTI_ERROR_NONE &&
        !offer.can_generate_sampled_object_alloc_events)
        return fail(error, "OpenJ9 samples allocations only if it was started with -agentpath and "
                           "the option alloc, and without -Xgcpolicy:metronome");
    return fail(error, "the JVM will not sample allocations, perhaps because another agent does");
}

static bool subscribe(struct error *error) {
    if (jvm_feature_version() < FIRST_JDK_WITH_SAMPLING)
        return fail(error, "alloc and live need JDK 11 or later");
    const jvmtiEventCallbacks callbacks = {.SampledObjectAlloc = on_allocation};
    if (!alloc.jvmti)
        alloc.jvmti = jvm_new_jvmti();
    return (alloc.jvmti && jvm_subscribe(alloc.jvmti, &sampling, &callbacks)) ||
           fail_as_refused(error);
}

static bool set_interval(int64_t interval, struct error *error) {
    return (*alloc.jvmti)->SetHeapSamplingInterval(alloc.jvmti, (jint)interval) ==
               JVMTI_ERROR_NONE ||
           fail(error, "the JVM will not sample allocations at that interval");
}

/* A thread draws its first distance when it starts, so the interval is set as early as possible. */
static bool prepare(int64_t interval, struct error *error) {
    return subscribe(error) && (alloc.is_on || set_interval(interval, error));
}

static bool start(const struct source_setup *setup, struct error *error) {
    if (!subscribe(error) || !set_interval(setup->rate, error))
        return false;
    if (!backend_in_use->describe_allocation && jvm_feature_version() < FIRST_JDK_THAT_COUNTS_RIGHT)
        notice_raise("alloc_bias", LOG_LEVEL_INFO,
                     "with this back end, alloc is not corrected for the JVM's uneven sampling of "
                     "small and large objects");
    java_threads_expect_allocation_samples();
    alloc.run += !alloc.is_on || alloc.interval != (uint64_t)setup->rate;
    alloc.interval = setup->rate;
    alloc.is_on = jvm_set_event(alloc.jvmti, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, true);
    return alloc.is_on || fail(error, "the JVM will not report allocations");
}

/* Some JVMs let only one agent have the capability. */
static void stop(JNIEnv *jni) {
    (void)jni;
    alloc.is_on = false;
    if (alloc.jvmti &&
        (!jvm_set_event(alloc.jvmti, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, false) ||
         (*alloc.jvmti)->RelinquishCapabilities(alloc.jvmti, &sampling) != JVMTI_ERROR_NONE))
        jvm_note_left_on("allocation sampling");
}

/* One walk serves both events. `live` only learns the stack, and weighs it later. */
static void record(const struct observation *observation) {
    struct sample sample = *observation->sample;
    struct observation part = java_sample_without_stubs(observation);
    part.sample = &sample;
    sample.subject = (struct subject){0};
    windows_record(&part);
    sample.subject = observation->sample->subject;
    sample.event = EVENT_LIVE;
    sample.weight = 0;
    windows_record(&part);
}

const struct source alloc_source = {
    .type = {.name = "alloc",
             .help = "Also sample allocation, once in this many bytes (512k)",
             .unit = UNIT_BYTES,
             .rate_kind = RATE_SIZE,
             .default_rate = 512 << 10},
    .prepare = prepare,
    .start = start,
    .stop = stop,
    .record = record,
};
