/* An agent's status as text, JSON or Prometheus's metrics, from one table. */
#include "cli/jvm/status_reply.h"

#include "cli/json.h"
#include "output/utc.h"
#include "support/clock.h"
#include "support/units.h"

#include <inttypes.h>
#include <string.h>

enum field_type {
    TEXT,
    COUNT,
    BYTES,
    NANOSECONDS,
    INSTANT,
    SWITCH
};

struct field {
    const char *key;    /* in the agent's reply, and in JSON */
    const char *metric; /* a counter if it ends in _total */
    const char *label;
    enum field_type type;
    bool is_trouble; /* the text leaves it out while there is none */
};

static const struct field agent_fields[] = {
    {"version", NULL, "Agent version", TEXT, false},
    {"backend", NULL, "Back end", TEXT, false},
    {"threads", "threads", "Threads", COUNT, false},
    {"memory_bytes", "memory_bytes", "Profiler's memory", BYTES, false},
    {0},
};

static const struct field session_fields[] = {
    {"options", NULL, "Options", TEXT, false},
    {"events", NULL, "Events", TEXT, false},
    {"output", NULL, "Output", TEXT, false},
    {"start", "start_time_seconds", "Started", INSTANT, false},
    {"samples", "samples_total", "Samples", COUNT, false},
    {"dropped", "dropped_samples_total", "Dropped samples", COUNT, false},
    {"shortened", "shortened_samples_total", "Shortened for memory", COUNT, true},
    {"threads_without_timer", "threads_without_timer", "Threads without a timer", COUNT, true},
    {"cpu_nanoseconds", "cpu_seconds_total", "Profiler's CPU time", NANOSECONDS, false},
    {"written_windows", "written_windows_total", "Files written", COUNT, false},
    {"dropped_windows", "dropped_windows_total", "Windows lost", COUNT, true},
    {"output_failing", "output_failing", "Output is failing", SWITCH, true},
    {"output_error", NULL, "Last output error", TEXT, true},
    {"incomplete", "incomplete_samples_total", "Incomplete stacks", COUNT, false},
    {0},
};

/* NULL unless the field's key starts so. */
static const char *key_after(const struct status_fields *fields, size_t index, const char *prefix) {
    const char *key = fields->items[index].key;
    return strncmp(key, prefix, strlen(prefix)) == 0 ? key + strlen(prefix) : NULL;
}

/* The field counts one reason for incomplete stacks. */
static const char *reason_at(const struct status_fields *fields, size_t index) {
    return key_after(fields, index, "incomplete.");
}

static const char *notice_at(const struct status_fields *fields, size_t index) {
    return key_after(fields, index, "notice.");
}

static int64_t as_time(uint64_t number) {
    return number > INT64_MAX ? INT64_MAX : (int64_t)number;
}

static void print_text_value(FILE *stream, const struct field *field, const char *text,
                             uint64_t number) {
    int64_t time = as_time(number);
    int64_t age = clock_now(CLOCK_REALTIME) - time;
    switch (field->type) {
    case TEXT:
        fprintf(stream, "%s\n", *text ? text : "(none)");
        break;
    case COUNT:
        fprintf(stream, "%s\n", format_count(number).text);
        break;
    case BYTES:
        fprintf(stream, "%s\n", format_size(number).text);
        break;
    case NANOSECONDS:
        fprintf(stream, "%s\n", format_time(time).text);
        break;
    case INSTANT:
        fprintf(stream, "%s, %s ago\n", utc_format(time - time % SECOND).text,
                format_time(age).text);
        break;
    case SWITCH:
        fputs(number ? "yes\n" : "no\n", stream);
        break;
    }
}

static void print_text_fields(FILE *stream, const struct field *field,
                              const struct status_fields *fields) {
    for (; field->key; field++) {
        const char *text = status_text(fields, field->key);
        if (field->is_trouble && (!*text || strcmp(text, "0") == 0))
            continue;
        fprintf(stream, "  %-24s ", field->label);
        print_text_value(stream, field, text, status_number(fields, field->key));
    }
    for (size_t i = 0; i < fields->count; i++)
        if (reason_at(fields, i))
            fprintf(stream, "    %-22s %s\n", reason_at(fields, i),
                    format_count(status_number(fields, fields->items[i].key)).text);
}

void status_print_text(FILE *stream, pid_t pid, const struct status_reply *reply) {
    if (reply->agent.count == 0) {
        fprintf(stream, "JVM %d is not being profiled: the agent is not loaded\n", pid);
        return;
    }
    fprintf(stream, "JVM %d is %s\n", pid,
            reply->session_count ? "being profiled" : "not being profiled");
    print_text_fields(stream, agent_fields, &reply->agent);
    for (size_t i = 0; i < reply->agent.count; i++)
        if (notice_at(&reply->agent, i))
            fprintf(stream, "  %-24s %s\n", "Notice", reply->agent.items[i].value);
    for (size_t i = 0; i < reply->session_count; i++) {
        fprintf(stream, "\nSession %" PRIu64 "\n", status_number(&reply->sessions[i], "session"));
        print_text_fields(stream, session_fields, &reply->sessions[i]);
    }
}

static void print_json_fields(FILE *stream, const struct field *field,
                              const struct status_fields *fields) {
    for (; field->key; field++) {
        uint64_t number = status_number(fields, field->key);
        fprintf(stream, ", \"%s\": ", field->key);
        if (field->type == TEXT)
            print_json_string(stream, status_text(fields, field->key));
        else if (field->type == INSTANT)
            print_json_string(stream, utc_format(as_time(number)).text);
        else if (field->type == SWITCH)
            fputs(number ? "true" : "false", stream);
        else
            fprintf(stream, "%" PRIu64, number);
    }
}

static void print_json_session(FILE *stream, const struct status_fields *session) {
    fprintf(stream, "{\"session\": %" PRIu64, status_number(session, "session"));
    print_json_fields(stream, session_fields, session);
    fputs(", \"incomplete_by_reason\": {", stream);
    for (size_t i = 0, printed = 0; i < session->count; i++)
        if (reason_at(session, i))
            fprintf(stream, "%s\"%s\": %" PRIu64, printed++ ? ", " : "", reason_at(session, i),
                    status_number(session, session->items[i].key));
    fputs("}}", stream);
}

static void print_json_notices(FILE *stream, const struct status_fields *agent) {
    fputs(", \"notices\": {", stream);
    for (size_t i = 0, printed = 0; i < agent->count; i++) {
        if (!notice_at(agent, i))
            continue;
        fprintf(stream, "%s\"%s\": ", printed++ ? ", " : "", notice_at(agent, i));
        print_json_string(stream, agent->items[i].value);
    }
    fputc('}', stream);
}

void status_print_json(FILE *stream, pid_t pid, const struct status_reply *reply) {
    fprintf(stream, "{\"pid\": %d, \"loaded\": %s, \"profiling\": %s", pid,
            reply->agent.count ? "true" : "false", reply->session_count ? "true" : "false");
    if (reply->agent.count)
        print_json_fields(stream, agent_fields, &reply->agent);
    print_json_notices(stream, &reply->agent);
    fputs(", \"sessions\": [", stream);
    for (size_t i = 0; i < reply->session_count; i++) {
        fputs(i ? ", " : "", stream);
        print_json_session(stream, &reply->sessions[i]);
    }
    fputs("]}\n", stream);
}

static void print_metric_header(FILE *stream, const char *metric, const char *help) {
    fprintf(stream, "# HELP sampler_%s %s.\n# TYPE sampler_%s %s\n", metric, help, metric,
            strstr(metric, "_total") ? "counter" : "gauge");
}

static void print_label(FILE *stream, const char *name, const char *value) {
    fprintf(stream, ",%s=\"", name);
    for (; *value; value++)
        fprintf(stream, *value == '"' || *value == '\\' ? "\\%c" : "%c", *value);
    fputc('"', stream);
}

static void print_metric_start(FILE *stream, const char *metric, pid_t pid,
                               const struct status_fields *fields) {
    fprintf(stream, "sampler_%s{pid=\"%d\"", metric, pid);
    if (*status_text(fields, "session"))
        print_label(stream, "session", status_text(fields, "session"));
}

static void print_metrics(FILE *stream, pid_t pid, const struct field *field,
                          const struct status_fields *groups, size_t group_count) {
    for (; field->key && group_count > 0; field++) {
        if (!field->metric)
            continue;
        print_metric_header(stream, field->metric, field->label);
        for (size_t i = 0; i < group_count; i++) {
            uint64_t number = status_number(&groups[i], field->key);
            print_metric_start(stream, field->metric, pid, &groups[i]);
            if (field->type == NANOSECONDS || field->type == INSTANT)
                fprintf(stream, "} %" PRIu64 ".%09" PRIu64 "\n", number / SECOND, number % SECOND);
            else
                fprintf(stream, "} %" PRIu64 "\n", number);
        }
    }
}

static void print_reason_metrics(FILE *stream, pid_t pid, const struct status_reply *reply) {
    static const char metric[] = "incomplete_samples_by_reason_total";
    print_metric_header(stream, metric, "Incomplete stacks, by why their walk ended");
    for (size_t i = 0; i < reply->session_count; i++) {
        const struct status_fields *session = &reply->sessions[i];
        for (size_t j = 0; j < session->count; j++) {
            if (!reason_at(session, j))
                continue;
            print_metric_start(stream, metric, pid, session);
            print_label(stream, "reason", reason_at(session, j));
            fprintf(stream, "} %" PRIu64 "\n", status_number(session, session->items[j].key));
        }
    }
}

/* Without the text: it can hold numbers, and each new label would be a new series. */
static void print_notice_metrics(FILE *stream, pid_t pid, const struct status_fields *agent) {
    print_metric_header(stream, "notice",
                        "The agent has fallen back, slowed down or left something out");
    for (size_t i = 0; i < agent->count; i++) {
        if (!notice_at(agent, i))
            continue;
        print_metric_start(stream, "notice", pid, agent);
        print_label(stream, "key", notice_at(agent, i));
        fputs("} 1\n", stream);
    }
}

void status_print_prometheus(FILE *stream, pid_t pid, const struct status_reply *reply) {
    print_metric_header(stream, "sessions", "Profiling sessions that are running");
    fprintf(stream, "sampler_sessions{pid=\"%d\"} %zu\n", pid, reply->session_count);
    if (reply->agent.count == 0)
        return;
    print_metric_header(stream, "info", "The agent's version and back end");
    print_metric_start(stream, "info", pid, &reply->agent);
    print_label(stream, "version", status_text(&reply->agent, "version"));
    print_label(stream, "backend", status_text(&reply->agent, "backend"));
    fputs("} 1\n", stream);
    print_notice_metrics(stream, pid, &reply->agent);
    print_metrics(stream, pid, agent_fields, &reply->agent, 1);
    print_metrics(stream, pid, session_fields, reply->sessions, reply->session_count);
    print_reason_metrics(stream, pid, reply);
}
