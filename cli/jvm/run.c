#include "cli/jvm/agent_library.h"
#include "cli/jvm/connection.h"
#include "cli/jvm/descendants.h"
#include "cli/jvm/results.h"
#include "cli/report.h"
#include "support/channel.h"
#include "support/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOK_PERIOD (500 * MILLISECOND)

/* As a shell has them. */
enum {
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNALLED = 128,
};

struct run {
    struct profiling_options options;
    bool leaves_forks;
    char agent[PATH_MAX];
    char path[PATH_MAX];
    int folder;
    struct missed_jvms missed;
};

/* NULL for a command that has to be reached through the environment. */
static const char *option_prefix(const char *command) {
    static const char *const tools[] = {"jar", "javac", "javadoc", "javap", "jdeps", "jlink"};
    const char *name = strrchr(command, '/') ? strrchr(command, '/') + 1 : command;
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (strcmp(name, tools[i]) == 0)
            return "-J";
    return strcmp(name, "java") == 0 ? "" : NULL;
}

/* Sets the variable to the user's JAVA_TOOL_OPTIONS and the option. */
static bool add_to_environment(const char *variable, const char *option) {
    const char *before = getenv("JAVA_TOOL_OPTIONS");
    struct buffer value = {0};
    buffer_printf(&value, "%s%s", before ? before : "", before ? " " : "");
    for (; *option; option++) {
        if (!strchr(" \t\n\r\f\v\"'", *option))
            buffer_append_byte(&value, *option);
        else
            buffer_printf(&value, *option == '"' ? "'%c'" : "\"%c\"", *option);
    }
    bool is_set = !value.failed && setenv(variable, value.data, 1) == 0;
    buffer_free(&value);
    return is_set;
}

/* Returns only on failure, with errno. A JVM announces JAVA_TOOL_OPTIONS on its standard error, so
 * a command that takes the agent as an argument gets that variable later, from the agent. */
static void execute(const struct run *run, char **command, int word_count) {
    const char *prefix = option_prefix(command[0]);
    struct buffer option = {0};
    buffer_printf(&option, "%s-agentpath:%s=", prefix ? prefix : "", run->agent);
    profiling_options_format(&run->options, run->path, &option);
    char **words = calloc(word_count + 2, sizeof *words);
    errno = ENOMEM;
    if (words && !option.failed &&
        (prefix ? run->leaves_forks ||
                      add_to_environment(FORK_OPTIONS_VARIABLE, option.data + strlen(prefix))
                : add_to_environment("JAVA_TOOL_OPTIONS", option.data))) {
        words[0] = command[0];
        words[1] = option.data;
        memcpy(words + 2, command + 1, (word_count - 1) * sizeof *words);
        execvp(command[0], prefix ? words : command);
    }
    free(words);
    buffer_free(&option);
}

/* A terminal signals the whole group, the child included. What a process sends is passed on. */
static int wait_for_child(struct run *run, pid_t child, const sigset_t *signals) {
    const struct timespec period = to_timespec(LOOK_PERIOD);
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t info;
        int signal = sigtimedwait(signals, &info, &period);
        if (signal < 0 && !run->leaves_forks)
            missed_jvms_look(&run->missed, getpid());
        bool is_for_us_alone = signal > 0 && (info.si_code != SI_KERNEL ||
                                              (signal == SIGHUP && getsid(0) == getpid()));
        if (is_for_us_alone && signal != SIGCHLD && info.si_pid != child)
            kill(child, signal);
    }
    return WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

/* The signals stay blocked, so that a second Ctrl-C does not cost the profile. */
static int run_child(struct run *run, const struct arguments *arguments, pid_t *child) {
    static const int passed_on[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1};
    sigset_t signals;
    sigset_t before;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        sigaddset(&signals, passed_on[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &before);
    *child = fork();
    if (*child < 0)
        return report_failure("cannot start a process: %s", strerror(errno));
    if (*child > 0)
        return wait_for_child(run, *child, &signals);
    sigprocmask(SIG_SETMASK, &before, NULL);
    execute(run, arguments->operands, arguments->operand_count);
    int problem = errno;
    report("cannot run %s: %s", arguments->operands[0], strerror(problem));
    _exit(problem == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

/* Build tools leave daemons behind, which must not go on profiling for nobody. */
static void stop_straggler(int pid, void *context) {
    const struct run *run = context;
    struct connection connection;
    struct status_reply reply;
    struct error error;
    bool is_stopped = connection_open(&connection, pid, LEAVE_ALONE, &error) &&
                      connection_status(&connection, &reply, &error);
    for (size_t i = 0; is_stopped && i < reply.session_count; i++)
        if (strstr(status_text(&reply.sessions[i], "options"), run->path)) {
            is_stopped = connection_stop_session(
                &connection, status_number(&reply.sessions[i], "session"), &error);
            break;
        }
    if (!is_stopped)
        report("JVM %d outlives the command and may still be profiling: %s", pid, error.text);
    connection_close(&connection);
}

static bool make_folder(struct run *run, struct error *error) {
    const char *parent = getenv("TMPDIR");
    if (!parent || parent[0] != '/' || strpbrk(parent, ",%"))
        parent = "/tmp";
    snprintf(run->path, sizeof run->path, "%s/" WORKSPACE_PREFIX "XXXXXX", parent);
    run->folder = mkdtemp(run->path) ? open(run->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    return run->folder >= 0 ||
           fail(error, "cannot make a folder in %s (%s); set TMPDIR to one that can be written",
                parent, strerror(errno));
}

static int profile_command(struct run *run, const struct arguments *arguments) {
    struct error error;
    if (!agent_library_find(run->agent, &error))
        return report_failure("%s", error.text);
    if (strchr(run->agent, '='))
        return report_failure("a JVM cannot load an agent from a path with '=': %s", run->agent);
    if (!make_folder(run, &error))
        return report_failure("%s", error.text);

    pid_t child;
    int status = run_child(run, arguments, &child);
    results_find_writers(run->folder, stop_straggler, run);
    char name[64];
    snprintf(name, sizeof name, "sampler-%d", child);
    int saved = results_save(&run->options, run->folder, NULL, name);
    missed_jvms_report(&run->missed);
    workspace_empty(run->folder);
    close(run->folder);
    rmdir(run->path);
    return status != STATUS_SUCCESS ? status : saved;
}

static int run(const struct arguments *arguments) {
    if (arguments->operand_count == 0)
        return usage_error(arguments,
                           "expected a command to run, as in: sampler run -- java -jar app.jar");
    struct run run = {.leaves_forks = arguments_has(arguments, "no-forks")};
    if (run.leaves_forks && !option_prefix(arguments->operands[0]))
        return usage_error(arguments, "--no-forks needs java or a JDK tool as the command");
    int status = profiling_options_read(&run.options, arguments);
    if (status == STATUS_SUCCESS)
        status = profile_command(&run, arguments);
    profiling_options_free(&run.options);
    return status;
}

const struct command run_command = {
    .name = "run",
    .synopsis = "[-o OUT] [OPTION...] -- COMMAND [ARGUMENT...]",
    .summary = "Profile a Java program from its start",
    .details = "Runs the command, and writes the profile when it ends, even if it crashes or is\n"
               "killed; by default to sampler-PID.collapsed.gz, with each sample in\n"
               "sampler-PID.samples. The exit status is the command's, or 1 if it succeeded but\n"
               "an event was not recorded.\n"
               "\n"
               "The JVMs that the command starts, as a script, a build tool or JMH does, get the\n"
               "agent through JAVA_TOOL_OPTIONS, and all of them are summed.\n",
    .examples = "  sampler run -o app.html -- java -jar app.jar\n"
                "  sampler run -e alloc -o tests.html -- mvn test\n",
    .options =
        (const struct command_option[]){
            {"no-forks", 0, NULL,
             "With java as the command, leave its environment alone, and so the JVMs that it "
             "starts"},
            {0},
        },
    .shared_options = profiling_option_list,
    .runs_a_program = true,
    .run = run,
};
