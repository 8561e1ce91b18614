#include "cli/jvm/health.h"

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

static const char reason_prefix[] = "incomplete.";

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

/* NULL unless that field counts one reason for incomplete stacks. */
static const char *reason_at(const struct health_fields *fields, size_t index) {
    const char *key = fields->items[index].key;
    return strncmp(key, reason_prefix, strlen(reason_prefix)) == 0 ? key + strlen(reason_prefix)
                                                                   : NULL;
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
                              const struct health_fields *fields) {
    for (; field->key; field++) {
        const char *text = health_text(fields, field->key);
        if (field->is_trouble && (!*text || strcmp(text, "0") == 0))
            continue;
        fprintf(stream, "  %-24s ", field->label);
        print_text_value(stream, field, text, health_number(fields, field->key));
    }
    for (size_t i = 0; i < fields->count; i++)
        if (reason_at(fields, i))
            fprintf(stream, "    %-22s %s\n", reason_at(fields, i),
                    format_count(health_number(fields, fields->items[i].key)).text);
}

void health_print_text(FILE *stream, pid_t pid, const struct agent_health *health) {
    if (health->agent.count == 0) {
        fprintf(stream, "JVM %d is not being profiled: the agent is not loaded\n", pid);
        return;
    }
    fprintf(stream, "JVM %d is %s\n", pid,
            health->session_count ? "being profiled" : "not being profiled");
    print_text_fields(stream, agent_fields, &health->agent);
    for (size_t i = 0; i < health->session_count; i++) {
        fprintf(stream, "\nSession %" PRIu64 "\n", health_number(&health->sessions[i], "session"));
        print_text_fields(stream, session_fields, &health->sessions[i]);
    }
}

static void print_json_fields(FILE *stream, const struct field *field,
                              const struct health_fields *fields) {
    for (; field->key; field++) {
        uint64_t number = health_number(fields, field->key);
        fprintf(stream, ", \"%s\": ", field->key);
        if (field->type == TEXT)
            print_json_string(stream, health_text(fields, field->key));
        else if (field->type == INSTANT)
            print_json_string(stream, utc_format(as_time(number)).text);
        else if (field->type == SWITCH)
            fputs(number ? "true" : "false", stream);
        else
            fprintf(stream, "%" PRIu64, number);
    }
}

static void print_json_session(FILE *stream, const struct health_fields *session) {
    fprintf(stream, "{\"session\": %" PRIu64, health_number(session, "session"));
    print_json_fields(stream, session_fields, session);
    fputs(", \"incomplete_by_reason\": {", stream);
    for (size_t i = 0, printed = 0; i < session->count; i++)
        if (reason_at(session, i))
            fprintf(stream, "%s\"%s\": %" PRIu64, printed++ ? ", " : "", reason_at(session, i),
                    health_number(session, session->items[i].key));
    fputs("}}", stream);
}

void health_print_json(FILE *stream, pid_t pid, const struct agent_health *health) {
    fprintf(stream, "{\"pid\": %d, \"loaded\": %s, \"profiling\": %s", pid,
            health->agent.count ? "true" : "false", health->session_count ? "true" : "false");
    if (health->agent.count)
        print_json_fields(stream, agent_fields, &health->agent);
    fputs(", \"sessions\": [", stream);
    for (size_t i = 0; i < health->session_count; i++) {
        fputs(i ? ", " : "", stream);
        print_json_session(stream, &health->sessions[i]);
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
                               const struct health_fields *fields) {
    fprintf(stream, "sampler_%s{pid=\"%d\"", metric, pid);
    if (*health_text(fields, "session"))
        print_label(stream, "session", health_text(fields, "session"));
}

static void print_metrics(FILE *stream, pid_t pid, const struct field *field,
                          const struct health_fields *groups, size_t group_count) {
    for (; field->key && group_count > 0; field++) {
        if (!field->metric)
            continue;
        print_metric_header(stream, field->metric, field->label);
        for (size_t i = 0; i < group_count; i++) {
            uint64_t number = health_number(&groups[i], field->key);
            print_metric_start(stream, field->metric, pid, &groups[i]);
            if (field->type == NANOSECONDS || field->type == INSTANT)
                fprintf(stream, "} %" PRIu64 ".%09" PRIu64 "\n", number / SECOND, number % SECOND);
            else
                fprintf(stream, "} %" PRIu64 "\n", number);
        }
    }
}

static void print_reason_metrics(FILE *stream, pid_t pid, const struct agent_health *health) {
    static const char metric[] = "incomplete_samples_by_reason_total";
    print_metric_header(stream, metric, "Incomplete stacks, by why their walk ended");
    for (size_t i = 0; i < health->session_count; i++) {
        const struct health_fields *session = &health->sessions[i];
        for (size_t j = 0; j < session->count; j++) {
            if (!reason_at(session, j))
                continue;
            print_metric_start(stream, metric, pid, session);
            print_label(stream, "reason", reason_at(session, j));
            fprintf(stream, "} %" PRIu64 "\n", health_number(session, session->items[j].key));
        }
    }
}

void health_print_prometheus(FILE *stream, pid_t pid, const struct agent_health *health) {
    print_metric_header(stream, "sessions", "Profiling sessions that are running");
    fprintf(stream, "sampler_sessions{pid=\"%d\"} %zu\n", pid, health->session_count);
    if (health->agent.count == 0)
        return;
    print_metric_header(stream, "info", "The agent's version and back end");
    print_metric_start(stream, "info", pid, &health->agent);
    print_label(stream, "version", health_text(&health->agent, "version"));
    print_label(stream, "backend", health_text(&health->agent, "backend"));
    fputs("} 1\n", stream);
    print_metrics(stream, pid, agent_fields, &health->agent, 1);
    print_metrics(stream, pid, session_fields, health->sessions, health->session_count);
    print_reason_metrics(stream, pid, health);
}
