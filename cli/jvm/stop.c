#include "cli/jvm/connection.h"
#include "cli/jvm/interrupt.h"
#include "cli/report.h"
#include "support/units.h"

#include <inttypes.h>

/* `chosen` is 0 for all of them. */
static int stop_sessions(struct connection *connection, uint64_t chosen) {
    pid_t pid = connection->target.pid;
    struct status_reply reply;
    struct error error;
    if (!connection_status(connection, &reply, &error))
        return report_failure("%s", error.text);
    if (chosen && !status_session(&reply, chosen))
        return report_failure("JVM %d has no session %" PRIu64 "; 'sampler status %d' lists them",
                              pid, chosen, pid);
    if (reply.session_count == 0)
        report("JVM %d is not being profiled", pid);

    uint64_t numbers[STATUS_SESSION_LIMIT] = {chosen};
    size_t count = chosen ? 1 : reply.session_count;
    for (size_t i = 0; i < count && !chosen; i++)
        numbers[i] = status_number(&reply.sessions[i], "session");
    int status = STATUS_SUCCESS;
    for (size_t i = 0; i < count; i++) {
        if (connection_stop_session(connection, numbers[i], &error))
            report("stopped session %" PRIu64 " of JVM %d", numbers[i], pid);
        else
            status = report_failure("session %" PRIu64 ": %s", numbers[i], error.text);
    }
    return status;
}

static int stop(const struct arguments *arguments) {
    pid_t pid;
    int status = pid_from_arguments(arguments, &pid);
    if (status != STATUS_SUCCESS)
        return status;
    uint64_t chosen = 0;
    struct error error;
    const char *session = arguments_value(arguments, "session");
    if (session && !parse_count(session, 1, UINT32_MAX, &chosen, &error))
        return usage_error(arguments, "--session %s: %s", session, error.text);

    struct connection connection;
    interrupt_catch();
    status = connection_open(&connection, pid, LEAVE_ALONE, &error)
                 ? stop_sessions(&connection, chosen)
                 : report_failure("%s", error.text);
    connection_close(&connection);
    return status;
}

const struct command stop_command = {
    .name = "stop",
    .synopsis = "PID [--session N]",
    .summary = "Stop profiling a JVM",
    .details = "Each session writes its files as it would on exit. The JVM goes on running.\n",
    .options =
        (const struct command_option[]){
            {"session", 0, "N", "Stop only this session, as numbered by 'sampler status'"},
            {0},
        },
    .run = stop,
};
