#include "agent/session/session.h"

#include "agent/base/notices.h"
#include "agent/jvm/backend.h"
#include "agent/jvm/jvm.h"
#include "agent/sources/process/readings.h"
#include "agent/sources/sources.h"

#include <stdio.h>
#include <stdlib.h>

#define SET_TEXT(field, text) (void)snprintf(field, sizeof(field), "%s", (text) ? (text) : "")

static void free_session(struct session *session) {
    window_free(session->window);
    options_free(&session->options);
    free(session);
}

/* The names of the events that get a collapsed file. Returns their number. */
static size_t list_events(const struct options *options, const char *names[EVENT_LIMIT]) {
    size_t count = 0;
    const struct event_type *type;
    for (unsigned event = 0; (type = options->event_type(event)); event++) {
        if (options_record_event(options, event) && !(type->traits & TRAIT_DETAIL_ONLY))
            names[count++] = type->name;
    }
    return count;
}

static struct store *open_store(const struct options *options, struct error *error) {
    const char *events[EVENT_LIMIT];
    const struct store_config config = {
        .file = options->file_is_default ? NULL : options->file,
        .dir = options->dir,
        .loop = options->loop,
        .max_size = options->max_size,
        .max_age = options->max_age,
        .queue_limit = options->memory_limit / 4,
        .events = events,
        .event_count = list_events(options, events),
    };
    return store_open(&config, error);
}

struct session *session_open(struct options *options, struct error *error) {
    struct session *session = calloc(1, sizeof *session);
    if (!session) {
        options_free(options);
        fail(error, "out of memory");
        return NULL;
    }
    session->options = *options;
    *options = (struct options){0};
    if (!(session->window = window_new(&session->options)))
        fail(error, "out of memory");
    else if ((session->store = open_store(&session->options, error)))
        return session;
    free_session(session);
    return NULL;
}

bool session_close(struct session *session, struct error *error) {
    bool is_written = store_close(session->store, error);
    free_session(session);
    return is_written;
}

static struct metadata *metadata_of(struct session *session) {
    return profile_metadata(sample_log_stacks(window_log(session->window)));
}

static void begin_window(struct session *session, struct agent_cost cost) {
    const struct options *options = &session->options;
    struct metadata *metadata = metadata_of(session);
    session->cost_at_window_start = cost.cpu_time;
    metadata->start = session->clock.start;
    SET_TEXT(metadata->service, options->service);
    for (size_t i = 0; i < options->tag_count; i++) {
        if (!metadata_set_tag(metadata, options->tags[i].key, options->tags[i].value))
            notice_raise("tags", LOG_LEVEL_WARN, "tag %s is left out: the tags are too long",
                         options->tags[i].key);
    }
}

void session_begin(struct session *session, struct agent_cost cost) {
    struct instant now = instant_now();
    window_clock_start(&session->clock, session->options.loop, now);
    session->start = session->clock.start;
    session->has_news = true;
    if (session->options.timeout && session->options.timeout < INT64_MAX - now.steady)
        session->deadline = now.steady + session->options.timeout;
    session->cost_at_start = cost.cpu_time;
    window_set_clock(session->window, session->clock.utc_offset);
    readings_cut();
    window_begin(session->window);
    begin_window(session, cost);
}

static void describe_notice(void *metadata, const char *key, const char *text) {
    char name[64];
    (void)snprintf(name, sizeof name, "notice.%s", key);
    metadata_set(metadata, name, text);
}

/* Brings the counts and the metadata up to `end`. */
static void settle(struct session *session, struct agent_cost cost, int64_t end) {
    sources_settle();
    windows_settle();
    struct metadata *metadata = metadata_of(session);
    const struct backend *backend = backend_in_use;
    metadata->end = end;
    if (backend) {
        SET_TEXT(metadata->jvm, jvm_name());
        SET_TEXT(metadata->backend, backend->name);
        SET_TEXT(metadata->bias, backend->bias);
    }
    metadata->profiler_cpu = cost.cpu_time - session->cost_at_window_start;
    metadata->profiler_memory = (int64_t)cost.memory;
    notices_visit(metadata->start - window_utc(session->window, 0), describe_notice, metadata);
}

static int64_t end_if_now(const struct session *session) {
    return window_clock_end(&session->clock, instant_now());
}

void session_checkpoint(struct session *session, struct agent_cost cost) {
    settle(session, cost, end_if_now(session));
    store_checkpoint(session->store, window_log(session->window));
}

static struct health health_so_far(struct session *session) {
    struct health sum = session->earlier_windows;
    for (unsigned event = 0; event < EVENT_LIMIT; event++) {
        const struct health *health = window_health(session->window, event);
        if (health && !(session->options.event_type(event)->traits & TRAIT_DETAIL_ONLY))
            health_add(&sum, health);
    }
    return sum;
}

void session_rotate(struct session *session, struct agent_cost cost, int64_t end) {
    readings_cut();
    settle(session, cost, end);
    struct health health = health_so_far(session);
    window_set_clock(session->window, session->clock.utc_offset);
    struct sample_log *finished = window_rotate(session->window);
    if (!finished)
        return; /* without memory for the next, this window runs on */
    session->earlier_windows = health;
    store_finish(session->store, finished);
    begin_window(session, cost);
}

bool session_flush(struct session *session, struct agent_cost cost, struct error *error) {
    int64_t end = end_if_now(session);
    if (session->options.loop) {
        window_clock_start(&session->clock, session->options.loop, instant_now());
        session_rotate(session, cost, end);
        return true;
    }
    readings_cut();
    settle(session, cost, end);
    struct sample_log *copy = window_copy(session->window);
    if (copy)
        store_finish(session->store, copy);
    return copy || fail(error, "out of memory for a copy of the profile");
}

void session_end(struct session *session, struct agent_cost cost, bool keeps_window) {
    readings_cut();
    settle(session, cost, end_if_now(session));
    struct sample_log *log = window_end(session->window);
    if (keeps_window)
        store_finish(session->store, log);
    else
        sample_log_destroy(log);
}

void session_describe(struct session *session, struct agent_cost cost,
                      struct session_status *status) {
    *status = (struct session_status){.number = session->number,
                                      .start = session->start,
                                      .health = health_so_far(session),
                                      .own_cpu_time = cost.cpu_time - session->cost_at_start};
    SET_TEXT(status->options, session->options.text);
    SET_TEXT(status->destination, store_destination(session->store));
    store_health(session->store, &status->store);
    const char *events[EVENT_LIMIT];
    for (size_t i = 0, count = list_events(&session->options, events); i < count; i++) {
        size_t used = strlen(status->events);
        (void)snprintf(status->events + used, sizeof status->events - used, "%s%s", i ? "," : "",
                       events[i]);
    }
}
