#include "cli/command.h"
#include "cli/report.h"

#include <errno.h>
#include <string.h>

extern const struct command run_command, record_command, ps_command, status_command, stop_command,
    flame_command, top_command, samples_command, spans_command, why_command, diff_command,
    merge_command, push_command;

static const struct command *const commands[] = {
#ifdef WITH_JVM
    &run_command,   &record_command, &ps_command,      &status_command, &stop_command,
#endif
#ifdef WITH_PROFILES
    &flame_command, &top_command,    &samples_command, &spans_command,  &why_command,
    &diff_command,  &merge_command,
#endif
#ifdef WITH_PUSH
    &push_command,
#endif
    NULL,
};

static void print_overview(FILE *stream) {
    fputs("Usage: sampler COMMAND [OPTION...] [ARGUMENT...]\n\n"
          "Profiles Java programs, and reads their profiles.\n\nCommands:\n",
          stream);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(stream, "  %-8s %s\n", (*command)->name, (*command)->summary);
    fputs("\nExamples:\n"
          "  sampler run -o app.html -- java -jar app.jar\n"
          "  sampler record 4242 -d 30s -o app.collapsed.gz\n"
          "  sampler top /var/log/profiles --from 14:02 --to 14:05\n"
          "  sampler why /var/log/profiles --last 1h\n\n"
          "'sampler COMMAND --help' explains a command; 'sampler --version' shows the version.\n",
          stream);
}

static const struct command *find_command(const char *name) {
    for (const struct command *const *command = commands; *command; command++)
        if (strcmp(name, (*command)->name) == 0)
            return *command;
    report("unknown command '%s'; 'sampler --help' lists the commands", name);
    return NULL;
}

static int dispatch(int argc, char **argv) {
    if (argc == 0) {
        print_overview(stderr);
        return STATUS_USAGE;
    }
    if (!strcmp(argv[0], "--version") || !strcmp(argv[0], "-V") || !strcmp(argv[0], "version")) {
        puts("sampler " SAMPLER_VERSION);
        return STATUS_SUCCESS;
    }
    bool wants_help =
        !strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help");
    if (wants_help && argc == 1) {
        print_overview(stdout);
        return STATUS_SUCCESS;
    }
    const struct command *command = find_command(argv[wants_help ? 1 : 0]);
    if (!command)
        return STATUS_USAGE;
    if (!wants_help)
        return command_run(command, argc, argv);
    command_print_help(command, stdout);
    return STATUS_SUCCESS;
}

int main(int argc, char **argv) {
    int status = dispatch(argc > 0 ? argc - 1 : 0, argv + 1);
    if (fflush(stdout) != 0)
        return report_failure("cannot write to standard output: %s", strerror(errno));
    return ferror(stdout) ? report_failure("cannot write to standard output") : status;
}
