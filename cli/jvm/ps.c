#include "cli/command.h"
#include "cli/json.h"
#include "cli/jvm/launch.h"
#include "cli/report.h"
#include "support/units.h"
#include "support/utf8.h"

#include <dirent.h>
#include <errno.h>
#include <pwd.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ROW "%7s  %-10s  %-24s  %-6s  "

struct row {
    char pid[16];
    char user[64];
    const char *vm; /* empty if this user may not look */
    const char *agent;
    struct launch launch;
};

static size_t line_width(void) {
    struct winsize window;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col
                                                                           : SIZE_MAX;
}

static void print_row(const struct row *row) {
    struct buffer line = {0};
    struct buffer printable = {0};
    char jvm[96];
    snprintf(jvm, sizeof jvm, "%s %s", *row->vm ? row->vm : "?", row->launch.version);
    buffer_printf(&line, ROW "%s", row->pid, row->user, jvm, row->agent, row->launch.program);
    utf8_append_printable(&printable, line.data, smaller(line.size, line_width()));
    puts(printable.failed || line.failed ? row->pid : printable.data);
    buffer_free(&line);
    buffer_free(&printable);
}

static void print_json_row(const struct row *row, bool is_first) {
    const char *const texts[][2] = {{"user", row->user},
                                    {"vm", row->vm},
                                    {"version", row->launch.version},
                                    {"program", row->launch.program}};
    printf("%s\n  {\"pid\": %s", is_first ? "" : ",", row->pid);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        printf(", \"%s\": ", texts[i][0]);
        print_json_string(stdout, texts[i][1]);
    }
    printf(", \"agent\": %s}", !*row->vm ? "null" : *row->agent == '-' ? "false" : "true");
}

/* Another user's process shows only its name, so there that has to do. */
static bool describe(pid_t pid, struct row *row) {
    static const char *const names[] = {
        [VM_NONE] = "", [VM_HOTSPOT] = "HotSpot", [VM_OPENJ9] = "OpenJ9"};
    struct target target;
    bool is_open = target_open(&target, pid, NULL);
    bool is_jvm =
        is_open ? target.kind != VM_NONE : errno == EACCES && strcmp(target.name, "java") == 0;
    if (is_jvm) {
        const struct passwd *user = getpwuid(target.uid);
        snprintf(row->pid, sizeof row->pid, "%d", pid);
        if (user)
            snprintf(row->user, sizeof row->user, "%s", user->pw_name);
        else
            snprintf(row->user, sizeof row->user, "%u", target.uid);
        row->vm = names[is_open ? target.kind : VM_NONE];
        row->agent = !is_open ? "?" : target_has_agent(&target) ? "loaded" : "-";
        launch_read(&row->launch, &target);
    }
    target_close(&target);
    return is_jvm;
}

static int list_jvms(const struct arguments *arguments) {
    if (arguments->operand_count > 0)
        return usage_error(arguments, "unexpected argument '%s'", arguments->operands[0]);
    DIR *processes = opendir("/proc");
    if (!processes)
        return report_failure("cannot list /proc: %s", strerror(errno));
    bool is_json = arguments_has(arguments, "json");
    if (is_json)
        putchar('[');
    else
        printf(ROW "PROGRAM\n", "PID", "USER", "JVM", "AGENT");
    size_t count = 0;
    for (struct dirent *entry; (entry = readdir(processes));) {
        uint64_t pid;
        struct row row;
        if (!parse_count(entry->d_name, 1, INT32_MAX, &pid, NULL) || !describe((pid_t)pid, &row))
            continue;
        if (is_json)
            print_json_row(&row, count++ == 0);
        else
            print_row(&row);
        launch_free(&row.launch);
    }
    if (is_json)
        puts(count ? "\n]" : "]");
    closedir(processes);
    return STATUS_SUCCESS;
}

const struct command ps_command = {
    .name = "ps",
    .synopsis = "[--json]",
    .summary = "List the running JVMs",
    .details = "Those in containers are listed too, by the process id that the other commands\n"
               "take. No JVM is signalled or contacted. Only root sees all of the details of\n"
               "other users' JVMs.\n",
    .options =
        (const struct command_option[]){
            {"json", 0, NULL, "Print a JSON array"},
            {0},
        },
    .run = list_jvms,
};
