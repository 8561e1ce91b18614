#include "cli/jvm/connection.h"
#include "cli/jvm/interrupt.h"
#include "cli/jvm/recording.h"
#include "cli/jvm/target_files.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "output/window/name.h"
#include "support/channel.h"
#include "support/clock.h"
#include "support/units.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PROGRESS_PERIOD (500 * MILLISECOND)
#define WRITER_PATIENCE (3 * SECOND)

struct record {
    struct recording recording;
    struct connection connection;
    struct workspace workspace;
    int64_t duration; /* 0 for no limit */
    uint64_t session;
};

/* Unlike the other options, this one has to be known when the agent is loaded. */
static const char *chosen_backend(const struct recording *recording) {
    static const char *const choices[] = {"backend=hotspot", "backend=portable", "backend=openj9"};
    for (size_t i = 0; recording->options.data && i < COUNT_OF(choices); i++)
        if (strstr(recording->options.data, choices[i]))
            return strchr(choices[i], '=') + 1;
    return "auto";
}

static bool start_session(struct record *record, struct error *error) {
    struct buffer request = {0};
    const struct buffer *options = &record->recording.options;
    buffer_printf(&request, "record %sdir=%s" ONE_WINDOW_OPTIONS,
                  options->data ? options->data : "", record->workspace.path);
    const char *reply = NULL;
    if (request.failed || options->failed)
        fail(error, "out of memory");
    else
        reply = connection_request(&record->connection, request.data, error);
    buffer_free(&request);
    record->session = reply ? strtoull(reply, NULL, 10) : 0;
    return reply != NULL;
}

static void show_progress(const struct record *record, int64_t elapsed, uint64_t samples) {
    progress_show(
        "Recording JVM %d: %s%s%s, %s samples (Ctrl-C to finish)", record->connection.target.pid,
        format_time(elapsed - elapsed % SECOND).text, record->duration ? " of " : "",
        record->duration ? format_time(record->duration).text : "", format_count(samples).text);
}

static void wait_for_end(struct record *record) {
    struct connection *connection = &record->connection;
    int64_t start = clock_now(CLOCK_MONOTONIC);
    for (;;) {
        int64_t now = clock_now(CLOCK_MONOTONIC);
        int64_t left = record->duration ? record->duration - (now - start) : INT64_MAX;
        if (left <= 0 || interrupt_is_pending())
            return;
        struct agent_health health;
        struct error error;
        bool has_health = connection_health(connection, &health, &error);
        if (connection->is_lost) {
            report("%s", error.text);
            return;
        }
        const struct health_fields *session =
            has_health ? health_session(&health, record->session) : NULL;
        if (has_health && !session) {
            report("the JVM is exiting, or the recording was stopped in it");
            return;
        }
        if (session)
            show_progress(record, now - start, health_number(session, "samples"));
        interrupt_wait_for(connection->socket,
                           now + (left < PROGRESS_PERIOD ? left : PROGRESS_PERIOD));
    }
}

static int finish(struct record *record) {
    struct error error;
    progress_clear();
    interrupt_clear();
    /* Even if the session is gone, since the answer comes only once its files are written. */
    bool has_failed = !record->connection.is_lost &&
                      !connection_stop_session(&record->connection, record->session, &error) &&
                      !record->connection.is_lost;
    if (has_failed)
        report("%s", error.text);
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + WRITER_PATIENCE;
    while (recording_find_writers(record->workspace.folder, NULL, NULL) &&
           clock_now(CLOCK_MONOTONIC) < deadline && interrupt_pause())
        continue;

    char time[WINDOW_TIME_SIZE];
    char name[96];
    window_time_format(clock_now(CLOCK_REALTIME) / SECOND * SECOND, time);
    snprintf(name, sizeof name, "sampler-%d-%s.collapsed.gz", record->connection.target.pid, time);
    int status = recording_save(&record->recording, record->workspace.folder, name);
    return has_failed ? STATUS_FAILURE : status;
}

static int record_jvm(struct record *record, pid_t pid, const struct arguments *arguments) {
    struct connection *connection = &record->connection;
    struct error error;
    int status;
    interrupt_catch();
    if (connection_open(connection, pid, chosen_backend(&record->recording), &error) &&
        workspace_create(&record->workspace, &connection->target, false, &error) &&
        start_session(record, &error)) {
        if (!record->duration && !isatty(STDERR_FILENO))
            report("recording JVM %d until it ends, or until SIGINT or SIGTERM", pid);
        wait_for_end(record);
        status = finish(record);
    } else {
        status = connection->is_usage_error ? usage_error(arguments, "%s", error.text)
                                            : report_failure("%s", error.text);
    }
    /* A JVM that has stalled still needs the folder, and removes it when it sees that we have gone.
     */
    if (record->workspace.folder >= 0 &&
        !recording_find_writers(record->workspace.folder, NULL, NULL))
        workspace_remove(&record->workspace, &connection->target);
    connection_close(connection);
    return status;
}

static int record(const struct arguments *arguments) {
    struct record record = {.workspace = NO_WORKSPACE};
    struct error error;
    pid_t pid;
    int status = pid_from_arguments(arguments, &pid);
    if (status != STATUS_SUCCESS)
        return status;
    const char *duration = arguments_value(arguments, "duration");
    if (duration && !parse_time(duration, SECOND, &record.duration, &error))
        return usage_error(arguments, "--duration %s: %s", duration, error.text);
    if (duration && record.duration == 0)
        return usage_error(arguments, "--duration %s: leave it out to record until Ctrl-C",
                           duration);
    status = recording_prepare(&record.recording, arguments);
    if (status == STATUS_SUCCESS)
        status = record_jvm(&record, pid, arguments);
    buffer_free(&record.recording.options);
    return status;
}

const struct command record_command = {
    .name = "record",
    .synopsis = "PID [-d TIME] [-o OUT] [OPTION...]",
    .summary = "Profile a running JVM",
    .details = "Records for the given time, or until Ctrl-C or the JVM's end, and then writes\n"
               "what it has, by default to sampler-PID-TIME.collapsed.gz. Profiling that is\n"
               "already going on in the JVM is not disturbed.\n"
               "\n"
               "Run it as the JVM's owner or as root. For a JVM in a container, give the process\n"
               "id that 'sampler ps' shows; the agent is brought along.\n",
    .examples = "  sampler record 4242 -d 30s -o app.html\n"
                "  sampler record 4242 -e wall -i 20ms --threads -o waits.html\n",
    .options =
        (const struct command_option[]){
            {"duration", 'd', "TIME",
             "How long to record, such as 30s or 5m; a bare number is seconds"},
            {0},
        },
    .shared_options = recording_options,
    .run = record,
};
