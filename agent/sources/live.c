#include "agent/sources/live.h"

#include "agent/base/budget.h"
#include "agent/base/notices.h"
#include "agent/capture/java_sample.h"
#include "agent/jvm/jvm.h"
#include "agent/profile/window.h"
#include "agent/sources/source.h"
#include "output/samples/sample_log.h"
#include "support/clock.h"
#include "support/index_pool.h"

enum {
    OBJECT_LIMIT = 1 << 17,
    REFERENCES_PER_CLOCK_READING = 1 << 14,
};

/* The JVM reports what a collection has freed on another thread, a little later. */
#define REPORTING_DELAY (100 * MILLISECOND)
/* A concurrent collector shows only its pauses, so one may still be at work for this long. */
#define COLLECTION_DELAY SECOND
#define LONGEST_HEAP_WALK SECOND
#define LONGEST_WAIT_FOR_USERS (200 * MILLISECOND)
#define JUDGING_PERIOD (250 * MILLISECOND)

struct object {
    atomic_uint generation; /* odd while an object is followed */
    atomic_bool has_stack;
    _Atomic uint64_t serial; /* the order of allocation; 0 once it was seen to be reachable */
    _Atomic uint64_t bytes;
};

static struct object objects[OBJECT_LIMIT + 1];
static atomic_uint links[OBJECT_LIMIT + 1];

static struct {
    jvmtiEnv *_Atomic jvmti; /* NULL while the event is off */
    atomic_uint users;       /* of that environment */
    struct index_pool pool;
    atomic_uint count;
    atomic_size_t capacity;
    _Atomic uint64_t last_serial;

    /* Objects up to this serial have been through a collection. */
    _Atomic uint64_t judged;
    _Atomic uint64_t newest_freed;
    _Atomic uint64_t serial_at_last_pause;
    _Atomic int64_t last_pause_end;

    /* The drain thread's. */
    uint64_t newest_freed_earlier;
    int64_t next_look;
} live = {.pool = {.links = links, .limit = OBJECT_LIMIT}};

static void raise_to(_Atomic uint64_t *value, uint64_t at_least) {
    uint64_t old = *value;
    while (old < at_least && !atomic_compare_exchange_weak(value, &old, at_least)) {
    }
}

/* An object's tag is its index, below its generation: a report can come after a stop. */
static jlong tag_of(uint32_t index, uint32_t generation) {
    return (jlong)((uint64_t)generation << 32 | index);
}

static void forget(jlong tag) {
    uint32_t index = (uint32_t)tag, generation = (uint64_t)tag >> 32;
    if (generation % 2 == 0 ||
        !atomic_compare_exchange_strong(&objects[index].generation, &generation, generation + 1))
        return;
    live.count--;
    index_pool_return(&live.pool, index);
}

static void JNICALL on_free(jvmtiEnv *jvmti, jlong tag) {
    (void)jvmti;
    raise_to(&live.newest_freed, objects[(uint32_t)tag].serial);
    forget(tag);
}

static void JNICALL on_pause_end(jvmtiEnv *jvmti) {
    (void)jvmti;
    live.last_pause_end = clock_now(CLOCK_MONOTONIC);
    live.serial_at_last_pause = live.last_serial;
}

static bool report(jvmtiEnv *jvmti, bool is_on) {
    return jvm_set_event(jvmti, JVMTI_EVENT_OBJECT_FREE, is_on) &&
           jvm_set_event(jvmti, JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, is_on);
}

static bool start(const struct source_setup *setup, struct error *error) {
    (void)setup;
    size_t fitting = budget_most() / (sizeof *objects + sizeof *links + OPEN_ROW_COST);
    /* It does not shrink under the objects that it has. */
    live.capacity = larger(smaller(fitting, OBJECT_LIMIT), live.count ? live.capacity : 0);
    if (live.jvmti)
        return true;
    const jvmtiCapabilities capabilities = {.can_tag_objects = 1,
                                            .can_generate_object_free_events = 1,
                                            .can_generate_garbage_collection_events = 1};
    const jvmtiEventCallbacks callbacks = {.ObjectFree = on_free,
                                           .GarbageCollectionFinish = on_pause_end};
    jvmtiEnv *jvmti = jvm_new_jvmti();
    live.jvmti = jvmti;
    return (jvmti && jvm_subscribe(jvmti, &capabilities, &callbacks) && report(jvmti, true)) ||
           fail(error, "the JVM will not report freed objects, which live needs");
}

/* Each collection looks at every tag, and only the end of their environment removes them all. That
 * must wait for its last user, whom a debugger may have suspended. */
static void stop(JNIEnv *jni) {
    (void)jni;
    jvmtiEnv *jvmti = atomic_exchange(&live.jvmti, NULL);
    if (!jvmti)
        return;
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + LONGEST_WAIT_FOR_USERS;
    while (live.users && clock_now(CLOCK_MONOTONIC) < deadline)
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    bool is_silent = report(jvmti, false);
    if (live.users || (*jvmti)->DisposeEnvironment(jvmti) != JVMTI_ERROR_NONE || !is_silent)
        jvm_note_left_on("the tags on live's objects");
    for (uint32_t index = live.pool.highest; index > 0; index--)
        forget(tag_of(index, objects[index].generation));
}

/* NULL if the event is off. Otherwise the caller takes one from `users` when it is done. */
static jvmtiEnv *use_jvmti(void) {
    if (!live.jvmti)
        return NULL;
    live.users++;
    jvmtiEnv *jvmti = live.jvmti;
    if (!jvmti)
        live.users--;
    return jvmti;
}

/* Past half full, the table takes ever fewer objects, each of which stands for more. */
static double share_to_follow(void) {
    double room = 2 * (1 - (double)live.count / (double)live.capacity);
    return room >= 1 ? 1 : room > 0 ? room * room : 0;
}

static void follow(jvmtiEnv *jvmti, jobject object, struct sample *sample) {
    double share = share_to_follow();
    if (share < 1 && java_sample_chance() >= share)
        return;
    uint32_t index = index_pool_take(&live.pool);
    if (!index)
        return;
    live.count++;
    objects[index].bytes = (uint64_t)((double)sample->weight / share);
    objects[index].has_stack = true;
    objects[index].serial = ++live.last_serial;
    uint32_t generation = ++objects[index].generation;
    if ((*jvmti)->SetTag(jvmti, object, tag_of(index, generation)) == JVMTI_ERROR_NONE) {
        sample->subject = (struct subject){index, generation};
        return;
    }
    forget(tag_of(index, generation));
    if (jvm_is_live())
        notice_raise("live_untagged", LOG_LEVEL_WARN,
                     "live leaves out objects that the JVM would not tag");
}

void live_track(jobject object, struct sample *sample) {
    jvmtiEnv *jvmti = use_jvmti();
    if (jvmti) {
        follow(jvmti, object, sample);
        live.users--;
    }
}

void live_lose_stack(struct subject subject) {
    objects[subject.number].has_stack = false;
}

static void await_last_collection(void) {
    uint64_t serial = live.serial_at_last_pause;
    if (serial <= live.judged)
        return;
    int64_t wait = live.last_pause_end + REPORTING_DELAY - clock_now(CLOCK_MONOTONIC);
    if (wait > 0) {
        struct timespec pause = to_timespec(wait);
        nanosleep(&pause, NULL);
    }
    raise_to(&live.judged, serial);
}

struct heap_walk {
    int64_t deadline;
    uint64_t references;
};

// NOLINTBEGIN(readability-non-const-parameter): JVMTI sets the types
static jint JNICALL on_reference(jvmtiHeapReferenceKind kind, const jvmtiHeapReferenceInfo *info,
                                 jlong class_tag, jlong referrer_class_tag, jlong size, jlong *tag,
                                 jlong *referrer_tag, jint length, void *argument) {
    (void)kind, (void)info, (void)class_tag, (void)referrer_class_tag;
    (void)size, (void)referrer_tag, (void)length;
    struct heap_walk *walk = argument;
    if (*tag)
        objects[(uint32_t)*tag].serial = 0;
    bool is_late = ++walk->references % REFERENCES_PER_CLOCK_READING == 0 &&
                   clock_now(CLOCK_MONOTONIC) > walk->deadline;
    return is_late ? JVMTI_VISIT_ABORT : JVMTI_VISIT_OBJECTS;
}
// NOLINTEND(readability-non-const-parameter)

/* Forcing a collection would be simpler, but concurrent collectors have stopped by now. */
static void judge_the_rest(void) {
    jvmtiEnv *jvmti = live.judged == live.last_serial ? NULL : use_jvmti();
    if (!jvmti)
        return;
    const jvmtiHeapCallbacks callbacks = {.heap_reference_callback = on_reference};
    struct heap_walk walk = {.deadline = clock_now(CLOCK_MONOTONIC) + LONGEST_HEAP_WALK};
    if ((*jvmti)->FollowReferences(jvmti, 0, NULL, NULL, &callbacks, &walk) != JVMTI_ERROR_NONE)
        notice_raise("live", LOG_LEVEL_INFO,
                     "live leaves out the objects made since the last collection");
    live.users--;
}

static void catch_up(bool is_jvm_ending) {
    await_last_collection();
    if (is_jvm_ending)
        judge_the_rest();
}

/* That one object was freed proves that a collection has looked at all the older ones. */
static int64_t tick(int64_t now) {
    if (now >= live.next_look) {
        live.next_look = now + REPORTING_DELAY;
        raise_to(&live.judged, live.newest_freed_earlier);
        live.newest_freed_earlier = live.newest_freed;
        uint64_t serial = live.serial_at_last_pause;
        if (now - live.last_pause_end >= COLLECTION_DELAY)
            raise_to(&live.judged, serial);
    }
    return live.jvmti ? JUDGING_PERIOD : INT64_MAX;
}

static void settle(void) {
    uint64_t judged = live.judged;
    for (uint32_t index = live.pool.highest; index > 0; index--) {
        const struct object *object = &objects[index];
        struct subject subject = {index, object->generation};
        uint64_t bytes = object->serial <= judged ? object->bytes : 0;
        bool is_followed = subject.generation % 2 && subject.generation == object->generation;
        if (is_followed && bytes)
            windows_weigh(EVENT_LIVE, object->has_stack ? subject : (struct subject){0}, bytes);
        else
            windows_end(EVENT_LIVE, (struct subject){index, subject.generation - is_followed});
    }
}

static size_t memory(void) {
    return live.pool.highest * (sizeof *objects + sizeof *links);
}

const struct source live_source = {
    .type = {.name = "live",
             .help = "Also write the sampled objects that are still reachable",
             .partner = "alloc",
             .unit = UNIT_BYTES,
             .traits = TRAIT_SNAPSHOT},
    .counts_without_samples = true,
    .start = start,
    .stop = stop,
    .catch_up = catch_up,
    .tick = tick,
    .settle = settle,
    .memory = memory,
};
