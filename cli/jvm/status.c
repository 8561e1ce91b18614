#include "cli/jvm/connection.h"
#include "cli/jvm/interrupt.h"
#include "cli/report.h"

typedef void status_printer(FILE *stream, pid_t pid, const struct status_reply *reply);

static int show_status(const struct arguments *arguments) {
    pid_t pid;
    int status = pid_from_arguments(arguments, &pid);
    if (status != STATUS_SUCCESS)
        return status;
    bool is_json = arguments_has(arguments, "json");
    bool is_prometheus = arguments_has(arguments, "prometheus");
    if (is_json && is_prometheus)
        return usage_error(arguments, "choose one of --json and --prometheus");
    status_printer *print = is_json         ? status_print_json
                            : is_prometheus ? status_print_prometheus
                                            : status_print_text;

    struct connection connection;
    struct status_reply reply;
    struct error error;
    interrupt_catch();
    if (connection_open(&connection, pid, LEAVE_ALONE, &error) &&
        connection_status(&connection, &reply, &error))
        print(stdout, pid, &reply);
    else
        status = report_failure("%s", error.text);
    connection_close(&connection);
    return status;
}

const struct command status_command = {
    .name = "status",
    .synopsis = "PID [--json | --prometheus]",
    .summary = "Show what a JVM's agent is doing, and its health",
    .details = "For each session: its samples, what it dropped, its incomplete stacks, its cost,\n"
               "and whether its files are being written. A JVM without the agent is not touched.\n",
    .examples = "  sampler status 4242\n"
                "  sampler status 4242 --prometheus > /var/lib/node_exporter/sampler.prom\n",
    .options =
        (const struct command_option[]){
            {"json", 0, NULL, "Print one JSON object"},
            {"prometheus", 0, NULL, "Print metrics in Prometheus's text format"},
            {0},
        },
    .run = show_status,
};
