#include "agent/control/control.h"

#include "agent/base/notices.h"
#include "agent/control/conversation.h"
#include "agent/session/sessions.h"
#include "support/clock.h"
#include "support/utf8.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void append_text(struct buffer *text, const char *key, const char *value) {
    buffer_printf(text, "%s=", key);
    utf8_append_printable(text, value, strlen(value));
    buffer_append_byte(text, '\n');
}

static void append_number(struct buffer *text, const char *key, uint64_t value) {
    buffer_printf(text, "%s=%" PRIu64 "\n", key, value);
}

static void append_notice(void *text, const char *key, const char *value) {
    buffer_append_text(text, "notice.");
    append_text(text, key, value);
}

static void log_standing_notice(void *unused, const char *key, const char *value) {
    (void)unused, (void)key;
    log_message(LOG_LEVEL_ALWAYS, "%s", value);
}

static void append_session(struct buffer *text, const struct session_status *session) {
    const struct health *health = &session->health;
    append_number(text, "session", session->number);
    append_text(text, "options", session->options);
    append_text(text, "events", session->events);
    append_text(text, "output", session->destination);
    append_number(text, "start", session->start);
    append_number(text, "samples", health->samples);
    append_number(text, "dropped", health->dropped);
    append_number(text, "shortened", health->shortened);
    append_number(text, "incomplete", health->incomplete);
    for (enum walk_end end = 0; end < WALK_END_COUNT; end++)
        if (health->incomplete_by_reason[end])
            buffer_printf(text, "incomplete.%s=%" PRIu64 "\n", walk_end_name(end),
                          health->incomplete_by_reason[end]);
    append_number(text, "threads_without_timer", health->threads_without_timer);
    append_number(text, "cpu_nanoseconds", session->own_cpu_time);
    append_number(text, "written_windows", session->store.written_windows);
    append_number(text, "dropped_windows", session->store.dropped_windows);
    append_number(text, "output_failing", session->store.failing);
    append_text(text, "output_error", session->store.last_error.text);
}

bool status_append(struct buffer *text) {
    struct agent_status *status = malloc(sizeof *status);
    bool has_answered = status && session_status(status);
    if (has_answered) {
        append_text(text, "version", SAMPLER_VERSION);
        append_text(text, "backend", status->backend);
        append_number(text, "threads", status->threads);
        append_number(text, "memory_bytes", status->own_memory);
        notices_visit(clock_now(CLOCK_MONOTONIC), append_notice, text);
        for (size_t i = 0; i < status->session_count; i++)
            append_session(text, &status->sessions[i]);
    }
    free(status);
    return has_answered;
}

bool control_log_status(struct error *error) {
    struct agent_status *status = malloc(sizeof *status);
    bool has_answered = status && session_status(status);
    if (has_answered && status->session_count == 0)
        log_message(LOG_LEVEL_ALWAYS, "not profiling");
    for (size_t i = 0; has_answered && i < status->session_count; i++) {
        const struct session_status *session = &status->sessions[i];
        log_message(LOG_LEVEL_ALWAYS,
                    "session %u profiles %s into %s: %" PRIu64 " samples, %" PRIu64
                    " dropped, %" PRIu64 " incomplete",
                    session->number, session->events, session->destination, session->health.samples,
                    session->health.dropped, session->health.incomplete);
    }
    notices_visit(clock_now(CLOCK_MONOTONIC), log_standing_notice, NULL);
    free(status);
    return has_answered || fail(error, NO_STATUS);
}
