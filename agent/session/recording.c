#include "agent/session/recording.h"

#include "agent/base/notices.h"
#include "agent/sources/events.h"
#include "agent/store/store.h"

#include <stdio.h>
#include <stdlib.h>

#define SET_TEXT(field, text) (void)snprintf(field, sizeof(field), "%s", (text) ? (text) : "")

enum {
    SMALLEST_BUDGET = 128 << 10
};

struct event_setting {
    bool is_on;
    enum count_unit unit;
    int64_t interval;
};

const char *event_name(enum event event) {
    static const char *const names[EVENT_COUNT] = {"cpu", "wall", "alloc", "live", "lock"};
    return names[event];
}

static struct event_setting setting_of(const struct options *options, enum event event) {
    const struct event_setting settings[EVENT_COUNT] = {
        [EVENT_CPU] = {options->cpu, UNIT_INTERVALS, options->interval},
        [EVENT_WALL] = {options->wall, UNIT_INTERVALS, options->wall_interval},
        [EVENT_ALLOC] = {options->alloc, UNIT_BYTES, (int64_t)options->alloc_interval},
        [EVENT_LIVE] = {options->live, UNIT_BYTES, (int64_t)options->alloc_interval},
        [EVENT_LOCK] = {options->lock, UNIT_NANOSECONDS, options->lock_threshold},
    };
    return settings[event];
}

/* The store numbers only the events that are on. */
static size_t store_index(const struct recording *recording, enum event event) {
    size_t index = 0;
    for (enum event earlier = 0; earlier < event; earlier++)
        index += setting_of(&recording->options, earlier).is_on;
    return index;
}

static void free_recording(struct recording *recording) {
    for (enum event event = 0; event < EVENT_COUNT; event++)
        recorder_free(recording->recorders[event]);
    options_free(&recording->options);
    free(recording);
}

/* Of the memory limit, the open profiles get a half, and finished ones that wait for the disk a
 * quarter. The rest is for lanes, names and unwind rows. */
static bool open_recorders(struct recording *recording) {
    const struct options *options = &recording->options;
    size_t budget = options->memory_limit / 2 / larger(store_index(recording, EVENT_COUNT), 1);
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        struct event_setting setting = setting_of(options, event);
        uint64_t unit = setting.unit == UNIT_INTERVALS ? setting.interval : 1;
        if (setting.is_on && !(recording->recorders[event] =
                                   recorder_new(options, unit, larger(budget, SMALLEST_BUDGET))))
            return false;
    }
    return true;
}

static struct store *open_store(const struct options *options, struct error *error) {
    const char *events[EVENT_COUNT];
    struct store_config config = {
        .file = options->file_is_default ? NULL : options->file,
        .dir = options->dir,
        .loop = options->loop,
        .max_size = options->max_size,
        .max_age = options->max_age,
        .queue_limit = options->memory_limit / 4,
        .events = events,
    };
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        if (setting_of(options, event).is_on)
            events[config.event_count++] = event_name(event);
    }
    return store_open(&config, error);
}

struct recording *recording_open(struct options *options, struct error *error) {
    struct recording *recording = calloc(1, sizeof *recording);
    if (!recording) {
        options_free(options);
        fail(error, "out of memory");
        return NULL;
    }
    recording->options = *options;
    *options = (struct options){0};
    if (!open_recorders(recording))
        fail(error, "out of memory");
    else if ((recording->store = open_store(&recording->options, error)))
        return recording;
    free_recording(recording);
    return NULL;
}

bool recording_close(struct recording *recording, struct error *error) {
    bool is_written = store_close(recording->store, error);
    free_recording(recording);
    return is_written;
}

static void begin_profile(struct recording *recording, enum event event) {
    const struct options *options = &recording->options;
    struct event_setting setting = setting_of(options, event);
    struct metadata *metadata = profile_metadata(recorder_profile(recording->recorders[event]));
    SET_TEXT(metadata->event, event_name(event));
    metadata->unit = setting.unit;
    metadata->interval = setting.interval;
    metadata->start = recording->clock.start;
    SET_TEXT(metadata->service, options->service);
    for (size_t i = 0; i < options->tag_count; i++) {
        if (!metadata_set_tag(metadata, options->tags[i].key, options->tags[i].value) &&
            recording->clock.start == recording->start)
            log_warn("tag %s is left out: the tags are too long", options->tags[i].key);
    }
}

void recording_begin(struct recording *recording, const struct vitals *vitals) {
    struct instant now = instant_now();
    window_clock_start(&recording->clock, recording->options.loop, now);
    recording->start = recording->clock.start;
    recording->has_news = true;
    if (recording->options.timeout && recording->options.timeout < INT64_MAX - now.steady)
        recording->deadline = now.steady + recording->options.timeout;
    recording->at_start = recording->at_window_start = *vitals;
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        if (recording->recorders[event])
            begin_profile(recording, event);
    }
}

static struct health *current_health(struct recording *recording, enum event event,
                                     const struct vitals *vitals) {
    struct health *health = recorder_health(recording->recorders[event]);
    health->dropped = vitals->dropped[event] - recording->at_window_start.dropped[event];
    health->own_cpu_time = vitals->own_cpu_time - recording->at_window_start.own_cpu_time;
    return health;
}

static void describe_notice(void *metadata, const char *key, const char *text) {
    char name[64];
    (void)snprintf(name, sizeof name, "notice.%s", key);
    metadata_set(metadata, name, text);
}

/* Brings the counts and the metadata up to `end`. */
static struct profile *settle(struct recording *recording, enum event event,
                              const struct vitals *vitals, int64_t end) {
    events_settle(event, recording->recorders[event]);
    struct profile *profile = recorder_profile(recording->recorders[event]);
    struct metadata *metadata = profile_metadata(profile);
    metadata->end = end;
    notices_visit(recording->clock.start - recording->clock.utc_offset, describe_notice, metadata);
    SET_TEXT(metadata->jvm, vitals->jvm);
    SET_TEXT(metadata->backend, vitals->backend);
    SET_TEXT(metadata->bias, vitals->bias);
    metadata->profiler_memory = (int64_t)vitals->own_memory;
    health_describe(current_health(recording, event, vitals), metadata);
    uint64_t walks = vitals->unweighted_walks - recording->at_window_start.unweighted_walks;
    if (walks)
        health_describe_count(metadata, "unweighted_walks", walks);
    return profile;
}

void recording_checkpoint(struct recording *recording, const struct vitals *vitals) {
    int64_t end = window_clock_end(&recording->clock, instant_now());
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        if (recording->recorders[event])
            store_checkpoint(recording->store, store_index(recording, event),
                             settle(recording, event, vitals, end));
    }
}

void recording_rotate(struct recording *recording, const struct vitals *vitals, int64_t end) {
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        struct recorder *recorder = recording->recorders[event];
        if (!recorder)
            continue;
        settle(recording, event, vitals, end);
        struct health health = *recorder_health(recorder);
        struct profile *finished = recorder_rotate(recorder, events_subject_test(event));
        if (!finished)
            continue; /* without memory for the next, this window runs on */
        health_add(&recording->earlier_windows, &health);
        store_finish(recording->store, store_index(recording, event), finished);
        begin_profile(recording, event);
    }
    recording->at_window_start = *vitals;
}

static bool dump_copy(struct recording *recording, enum event event, const struct profile *open) {
    struct profile *copy = profile_create();
    if (!copy)
        return false;
    profile_add_profile(copy, open);
    *profile_metadata(copy) = *profile_metadata(open);
    store_finish(recording->store, store_index(recording, event), copy);
    return true;
}

bool recording_dump(struct recording *recording, const struct vitals *vitals, struct error *error) {
    struct instant now = instant_now();
    int64_t end = window_clock_end(&recording->clock, now);
    if (recording->options.loop) {
        window_clock_start(&recording->clock, recording->options.loop, now);
        recording_rotate(recording, vitals, end);
        return true;
    }
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        if (recording->recorders[event] &&
            !dump_copy(recording, event, settle(recording, event, vitals, end)))
            return fail(error, "out of memory for a copy of the profile");
    }
    return true;
}

void recording_finish(struct recording *recording, const struct vitals *vitals) {
    int64_t end = window_clock_end(&recording->clock, instant_now());
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        if (!recording->recorders[event])
            continue;
        settle(recording, event, vitals, end);
        store_finish(recording->store, store_index(recording, event),
                     recorder_finish(recording->recorders[event]));
    }
}

void recording_note_missing_timers(struct recording *recording, size_t count) {
    if (!recording->recorders[EVENT_CPU])
        return;
    struct health *health = recorder_health(recording->recorders[EVENT_CPU]);
    health->threads_without_timer = larger(health->threads_without_timer, count);
}

void recording_status(struct recording *recording, const struct vitals *vitals,
                      struct session_status *status) {
    *status = (struct session_status){.number = recording->number,
                                      .start = recording->start,
                                      .health = recording->earlier_windows};
    SET_TEXT(status->options, recording->options.text);
    SET_TEXT(status->destination, store_destination(recording->store, 0));
    store_health(recording->store, &status->store);
    size_t used = 0;
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        if (!recording->recorders[event])
            continue;
        health_add(&status->health, current_health(recording, event, vitals));
        used += snprintf(status->events + used, sizeof status->events - used, "%s%s",
                         used ? "," : "", event_name(event));
    }
    status->health.own_cpu_time = vitals->own_cpu_time - recording->at_start.own_cpu_time;
}

size_t recording_memory(struct recording *recording) {
    struct store_health store;
    store_health(recording->store, &store);
    size_t total = store.memory;
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        if (recording->recorders[event])
            total += recorder_memory(recording->recorders[event]);
    }
    return total;
}
