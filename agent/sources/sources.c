#include "agent/sources/sources.h"

#include "agent/base/notices.h"
#include "agent/capture/capture.h"
#include "agent/profile/window.h"
#include "agent/sources/source.h"
#include "agent/threads/labels.h"

#include <stdatomic.h>

#define SOURCE_ENTRY(event, source) [event] = &(source),

_Static_assert((int)EVENT_COUNT <= EVENT_LIMIT, "the table has room for every source");
static const struct source *const sources[] = {EACH_SOURCE(SOURCE_ENTRY)};

static struct {
    bool is_prepared;
    atomic_bool is_running;
    atomic_bool has_run;
} states[EVENT_COUNT];

const struct event_type *source_event_type(unsigned event) {
    return event < EVENT_COUNT ? &sources[event]->type : NULL;
}

static bool lacks_partner(const struct options *options, enum event event) {
    const char *partner = sources[event]->type.partner;
    for (enum event other = 0; partner && other < event; other++) {
        if (strcmp(sources[other]->type.name, partner) == 0)
            return !options->events[other].is_on;
    }
    return false;
}

/* An event that nobody asked for by name is no reason to refuse a session. */
static bool is_asked_for(enum event event) {
    return sources[event]->type.selection != SELECT_WITH_PARTNER;
}

bool sources_prepare(struct options *options, struct error *error) {
    struct error refusals[EVENT_COUNT] = {0};
    bool is_any_left = false, is_any_refused = false;
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        struct event_choice *choice = &options->events[event];
        choice->is_on &= !lacks_partner(options, event);
        if (choice->is_on && sources[event]->prepare)
            choice->is_on = sources[event]->prepare(choice->rate, &refusals[event]);
        states[event].is_prepared |= choice->is_on;
        is_any_left |= options_record_event(options, event) && is_asked_for(event);
        if (!choice->is_on && refusals[event].text[0] && is_asked_for(event))
            is_any_refused = !fail(error, "%s", refusals[event].text);
    }
    if (is_any_refused && (options->strict || !is_any_left))
        return false;
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        if (!options->events[event].is_on && refusals[event].text[0])
            notice_raise(sources[event]->type.name,
                         is_asked_for(event) ? LOG_LEVEL_WARN : LOG_LEVEL_INFO,
                         "%s; the other events are recorded", refusals[event].text);
    }
    return true;
}

static void stop(enum event event, JNIEnv *jni) {
    if (sources[event]->stop)
        sources[event]->stop(jni);
    states[event].is_prepared = false;
    states[event].is_running = false;
}

void sources_abandon(void) {
    for (enum event event = EVENT_COUNT; event-- > 0;) {
        if (states[event].is_prepared && !states[event].is_running)
            stop(event, NULL);
    }
}

bool sources_apply(const struct options *wanted, JNIEnv *jni, struct error *error) {
    for (enum event event = EVENT_COUNT; event-- > 0;) {
        if (states[event].is_running && !wanted->events[event].is_on)
            stop(event, jni);
    }
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        const struct source_setup setup = {jni, wanted->events[event].rate, wanted};
        if (!wanted->events[event].is_on)
            continue;
        /* Even one that fails may have begun something, which the caller then has stopped. */
        states[event].is_running = states[event].has_run = true;
        if (sources[event]->start && !sources[event]->start(&setup, error))
            return false;
    }
    return true;
}

void sources_catch_up(bool is_jvm_ending) {
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        if (states[event].is_running && sources[event]->catch_up)
            sources[event]->catch_up(is_jvm_ending);
    }
}

void sources_halt(void) {
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        if (states[event].is_running && sources[event]->halt)
            sources[event]->halt();
    }
}

void sources_record(const struct observation *observation) {
    unsigned event = observation->sample->event;
    if (event < EVENT_COUNT)
        (sources[event]->record ? sources[event]->record : windows_record)(observation);
}

void sources_record_dropped(void) {
    labels_report_misfits();
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        struct dropped *dropped = &capture_state.dropped[event];
        uint64_t samples = dropped->samples ? atomic_exchange(&dropped->samples, 0) : 0;
        if (!samples)
            continue;
        windows_record_dropped(event, samples, atomic_exchange(&dropped->weight, 0));
        notice_raise(
            "dropped", LOG_LEVEL_INFO,
            "samples came faster than they could be read; they count under " DROPPED_FRAME);
        notice_withdraw("dropped");
    }
}

size_t sources_collect(int64_t now) {
    size_t count = 0;
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        if (states[event].has_run && sources[event]->collect)
            count += sources[event]->collect(now);
    }
    return count;
}

int64_t sources_tick(int64_t now) {
    int64_t wait = INT64_MAX;
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        if (states[event].has_run && sources[event]->tick)
            wait = sooner(wait, sources[event]->tick(now));
    }
    return wait;
}

void sources_settle(void) {
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        if (states[event].is_running && sources[event]->settle)
            sources[event]->settle();
    }
}

bool sources_count_without_samples(const struct options *options) {
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        if (options->events[event].is_on && sources[event]->counts_without_samples)
            return true;
    }
    return false;
}

size_t sources_memory(void) {
    size_t total = 0;
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        if (states[event].has_run && sources[event]->memory)
            total += sources[event]->memory();
    }
    return total;
}
