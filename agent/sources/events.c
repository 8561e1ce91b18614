#include "agent/sources/events.h"

#include "agent/session/drain.h"
#include "agent/sources/alloc.h"
#include "agent/sources/live.h"
#include "agent/sources/lock/lock.h"
#include "agent/sources/lock/waits.h"
#include "agent/sources/wall/thread_state.h"
#include "agent/sources/wall/wall.h"
#include "agent/threads/labels.h"

static atomic_bool is_live_on;

bool events_negotiate(struct options *options, struct error *error) {
    if (!options->alloc || alloc_prepare(options->alloc_interval, error))
        return true;
    if (options->strict || !(options->cpu || options->wall || options->lock))
        return false;
    log_warn("%s; the other events are recorded", error->text);
    options->alloc = options->live = false;
    return true;
}

bool events_apply(const struct demand *demand, JNIEnv *jni, struct error *error) {
    wall_set_interval(demand->wall_interval);
    is_live_on = demand->live;
    bool is_applied = alloc_apply(demand, error);
    return lock_apply(demand, jni, error) && is_applied;
}

void events_catch_up(void) {
    if (is_live_on)
        live_catch_up();
}

void events_jvm_ends(void) {
    events_catch_up();
    if (is_live_on)
        live_judge_the_rest();
}

static void record(enum event event, struct modules *modules,
                   const struct observation *observation) {
    struct recording *const *recordings = drain_recordings();
    for (size_t i = 0; i < SESSION_LIMIT; i++) {
        if (recordings[i] && recordings[i]->recorders[event])
            recorder_record(recordings[i]->recorders[event], modules, observation);
    }
}

/* Which of the JVM's stubs led to the event would only split a method's counts by its tier. */
static struct observation without_leaf_stubs(const struct observation *observation) {
    struct observation trimmed = *observation;
    struct stack *stack = &trimmed.stack;
    while (stack->depth > stack->plumbing && stack->frames[0] &&
           stack->frames[0]->kind == FRAME_STUB) {
        stack->frames++;
        stack->depth--;
    }
    return trimmed;
}

/* One walk serves both events. The live profile only learns the stack, and counts it later. */
static void record_allocation(struct modules *modules, const struct observation *observation) {
    struct sample sample = *observation->sample;
    struct observation part = without_leaf_stubs(observation);
    part.sample = &sample;
    sample.subject = 0;
    record(EVENT_ALLOC, modules, &part);
    sample.subject = observation->sample->subject;
    sample.weight = 0;
    record(EVENT_LIVE, modules, &part);
}

static void record_wall(struct modules *modules, const struct observation *observation) {
    struct observation refined = *observation;
    refined.texts[TEXT_LEAF] = thread_state_refine(refined.texts[TEXT_LEAF], &refined.stack);
    record(EVENT_WALL, modules, &refined);
}

static void record_lock(struct modules *modules, const struct observation *observation) {
    struct observation trimmed = without_leaf_stubs(observation);
    record(EVENT_LOCK, modules, &trimmed);
    waits_observe(observation->sample);
}

void events_record(struct modules *modules, const struct observation *observation) {
    switch (observation->sample->event) {
    case EVENT_WALL:
        record_wall(modules, observation);
        break;
    case EVENT_ALLOC:
        record_allocation(modules, observation);
        break;
    case EVENT_LOCK:
        record_lock(modules, observation);
        break;
    default:
        record(EVENT_CPU, modules, observation);
    }
}

int64_t events_tick(void) {
    int64_t now = clock_now(CLOCK_MONOTONIC);
    waits_count(now);
    live_tick(now);
    return wall_tick(now);
}

void events_settle(enum event event, struct recorder *recorder) {
    if (event == EVENT_WALL)
        wall_settle();
    else if (event == EVENT_LIVE)
        live_settle(recorder);
    else if (event == EVENT_LOCK)
        waits_count(clock_now(CLOCK_MONOTONIC));
}

subject_test *events_subject_test(enum event event) {
    static subject_test *const tests[EVENT_COUNT] = {
        [EVENT_WALL] = wall_is_current,
        [EVENT_LIVE] = live_is_current,
        [EVENT_LOCK] = waits_is_current,
    };
    return tests[event];
}

size_t events_memory(void) {
    return wall_memory() + live_memory() + labels_memory();
}
