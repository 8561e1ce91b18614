#include "cli/jvm/connection.h"
#include "cli/jvm/interrupt.h"
#include "cli/jvm/launch.h"
#include "cli/jvm/results.h"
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
    struct profiling_options options;
    struct connection connection;
    struct workspace workspace;
    int64_t duration; /* 0 for no limit */
    uint64_t session;
};

/* Unlike the other options, this one has to be known when the agent is loaded. */
static const char *chosen_backend(const struct profiling_options *options) {
    static const char *const choices[] = {"backend=hotspot", "backend=portable", "backend=openj9"};
    for (size_t i = 0; options->for_agent.data && i < COUNT_OF(choices); i++)
        if (strstr(options->for_agent.data, choices[i]))
            return strchr(choices[i], '=') + 1;
    return "auto";
}

/* The first release's agent takes every JVM for JDK 8 when a command asks it. */
static void correct_old_agent(const struct target *target, struct error *error) {
    if (strcmp(error->text, "alloc and live need JDK 11 or later") != 0)
        return;
    struct launch launch;
    launch_read(&launch, target);
    if (strtol(launch.version, NULL, 10) >= 11)
        fail(error,
             "the agent in JVM %d is an older version, which cannot start alloc or live for this "
             "command; restart the JVM with this version, or start the event with jcmd",
             target->pid);
    launch_free(&launch);
}

static bool start_session(struct record *record, struct error *error) {
    struct buffer request = {0};
    buffer_append_text(&request, "record ");
    profiling_options_format(&record->options, record->workspace.path, &request);
    const char *reply = NULL;
    if (request.failed)
        fail(error, "out of memory");
    else
        reply = connection_request(&record->connection, request.data, error);
    buffer_free(&request);
    if (!reply)
        correct_old_agent(&record->connection.target, error);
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
        struct status_reply reply;
        struct error error;
        bool has_reply = connection_status(connection, &reply, &error);
        if (connection->is_lost) {
            report("%s", error.text);
            return;
        }
        const struct status_fields *session =
            has_reply ? status_session(&reply, record->session) : NULL;
        if (has_reply && !session) {
            report("the JVM is exiting, or the recording was stopped in it");
            return;
        }
        if (session)
            show_progress(record, now - start, status_number(session, "samples"));
        interrupt_wait_for(connection->socket,
                           now + (left < PROGRESS_PERIOD ? left : PROGRESS_PERIOD));
    }
}

static bool is_being_written(const struct record *record) {
    target_act_as_owner(&record->connection.target);
    bool has_writer = results_find_writers(record->workspace.folder, NULL, NULL);
    target_act_as_self();
    return has_writer;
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
    while (is_being_written(record) && clock_now(CLOCK_MONOTONIC) < deadline && interrupt_pause())
        continue;

    char time[WINDOW_TIME_SIZE];
    char name[96];
    window_time_format(clock_now(CLOCK_REALTIME) / SECOND * SECOND, time);
    snprintf(name, sizeof name, "sampler-%d-%s", record->connection.target.pid, time);
    int status =
        results_save(&record->options, record->workspace.folder, &record->connection.target, name);
    return has_failed ? STATUS_FAILURE : status;
}

static int record_jvm(struct record *record, pid_t pid, const struct arguments *arguments) {
    struct connection *connection = &record->connection;
    struct error error;
    int status;
    interrupt_catch();
    if (connection_open(connection, pid, chosen_backend(&record->options), &error) &&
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
    if (record->workspace.folder >= 0 && !is_being_written(record))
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
    status = profiling_options_read(&record.options, arguments);
    if (status == STATUS_SUCCESS)
        status = record_jvm(&record, pid, arguments);
    profiling_options_free(&record.options);
    return status;
}

const struct command record_command = {
    .name = "record",
    .synopsis = "PID [-d TIME] [-o OUT] [OPTION...]",
    .summary = "Profile a running JVM",
    .details = "Records for the given time, or until Ctrl-C or the JVM's end, and then writes\n"
               "what it has, by default to sampler-PID-TIME.collapsed.gz, with each sample in\n"
               "sampler-PID-TIME.samples. Profiling that is already going on in the JVM is not\n"
               "disturbed.\n"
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
    .shared_options = profiling_option_list,
    .run = record,
};
