/* HotSpot listens at /tmp/.java_pidN, but only once it has had a SIGQUIT while a file named
 * .attach_pidN existed. Without that file the signal prints every thread on the application's
 * output, and most other programs die of it. So it is sent only when all of that is ruled out.
 * From JDK 28, -XX:AltTempDir can put another folder in the place of /tmp. */
#include "cli/jvm/attach.h"

#include "cli/jvm/interrupt.h"
#include "cli/jvm/launch.h"
#include "cli/jvm/replies.h"
#include "cli/jvm/sockets.h"
#include "cli/jvm/target_files.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif

enum {
    REPLY_LIMIT = 64 << 10
};

#define USUAL_START_TIME (2 * SECOND)

static const char signal_thread[] = "Signal Dispatcher";

struct attempt {
    struct target *target;
    const char *tmp_path;
    int tmp;
    int socket;
    char socket_name[32];
    char trigger_name[32];
    int trigger_folder; /* -1 unless the trigger is ours to remove */
};

/* Leaves `socket` at -1 if nothing listens yet, which is no error. */
static bool try_to_connect(struct attempt *attempt, struct error *error) {
    const struct target *target = attempt->target;
    int found = openat(attempt->tmp, attempt->socket_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (found < 0)
        return errno == ENOENT ||
               fail(error, "cannot look into its %.200s: %s", attempt->tmp_path, strerror(errno));
    struct stat file;
    struct channel_address address;
    channel_path_address(descriptor_path(found, "").text, &address);
    errno = EADDRINUSE;
    if (fstat(found, &file) == 0 && S_ISSOCK(file.st_mode) && file.st_uid == target->uid)
        attempt->socket = socket_connect(target, &address);
    int problem = errno;
    close(found);
    if (attempt->socket >= 0)
        return true;
    if (problem == ECONNREFUSED && unlinkat(attempt->tmp, attempt->socket_name, 0) == 0)
        return true;
    if (problem == EADDRINUSE)
        return fail(error, "its %.200s/%s is not this JVM's socket", attempt->tmp_path,
                    attempt->socket_name);
    return fail(error, "cannot connect to its %.200s/%s: %s", attempt->tmp_path,
                attempt->socket_name, strerror(problem));
}

static bool reduces_signals(const struct launch *launch) {
    return launch_option(launch, "-Xrs") || launch_has_flag(launch, "ReduceSignalUsage");
}

/* A JVM answers a little before it is fit to take an agent. */
static bool is_starting(const struct target *target, const struct launch *launch) {
    const char *time = launch_counter(launch, COUNTER_CREATION_END);
    if (!target_is_young(target))
        return false;
    if (time)
        return strcmp(time, "0") == 0;
    return target_age(target) < USUAL_START_TIME ||
           (strcmp(target->name, "java") == 0 && !reduces_signals(launch) &&
            !target_has_thread(target, signal_thread));
}

/* Call launch_free() whatever the result. */
static bool wait_until_started(struct target *target, struct launch *launch, struct error *error) {
    for (launch_read(launch, target); is_starting(target, launch); launch_read(launch, target)) {
        if (!interrupt_pause())
            return fail(error, "interrupted");
        if (!target_refresh(target, error))
            return false;
        launch_free(launch);
    }
    return target_refresh(target, error);
}

static bool is_safe_to_signal(const struct target *target, const struct launch *launch,
                              struct error *error) {
    const char *capabilities = launch_counter(launch, COUNTER_CAPABILITIES);
    const char *arguments = launch_counter(launch, COUNTER_VM_ARGUMENTS);
    bool is_disabled =
        capabilities ? capabilities[0] == '0' : launch_has_flag(launch, "DisableAttachMechanism");
    if (is_disabled)
        return fail(
            error,
            "it runs with -XX:+DisableAttachMechanism; start it without that, or with -agentpath");
    if (reduces_signals(launch))
        return fail(error, "it runs with -Xrs and its attach socket is missing; the signal that "
                           "asks for a new one would end it");
    /* Early releases of JDK 8 do not name their threads. */
    bool has_handler =
        target_has_thread(target, signal_thread) ||
        (strncmp(launch->version, "1.8", 3) == 0 && capabilities &&
         (!arguments || (!strstr(arguments, "-Xrs") && !strstr(arguments, "+ReduceSignalUsage"))));
    return (has_handler && target->may_catch_quit) ||
           fail(error,
                "no running JVM in it handles the signal that attaching needs, so it was not sent");
}

/* The JVM looks in its working folder, then in /tmp, and heeds the first that it finds if that is
 * its owner's. */
static bool place_trigger(struct attempt *attempt, int working, struct error *error) {
    const char *name = attempt->trigger_name;
    const int folders[] = {attempt->tmp, working};
    struct stat file;
    bool is_in_working = working >= 0 && fstatat(working, name, &file, AT_SYMLINK_NOFOLLOW) == 0;
    for (size_t i = is_in_working; i < COUNT_OF(folders) && folders[i] >= 0; i++) {
        if (mknodat(folders[i], name, S_IFREG | 0600, 0) == 0)
            attempt->trigger_folder = folders[i];
        if (fstatat(folders[i], name, &file, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(file.st_mode) &&
            file.st_uid == attempt->target->uid)
            return true;
    }
    return fail(error, "cannot create %s in its %.200s or its working folder", name,
                attempt->tmp_path);
}

static bool send_quit(const struct target *target) {
    if (syscall(SYS_pidfd_send_signal, target->proc, SIGQUIT, NULL, 0) == 0)
        return true;
    return errno != ESRCH && target_is_alive(target) && kill(target->pid, SIGQUIT) == 0;
}

/* Goes on through Ctrl-C for a moment: the trigger must outlast the signal's handling. */
static bool wait_for_socket(struct attempt *attempt, struct error *error) {
    int64_t start = clock_now(CLOCK_MONOTONIC);
    while (try_to_connect(attempt, error)) {
        if (attempt->socket >= 0)
            return true;
        int64_t waited = clock_now(CLOCK_MONOTONIC) - start;
        if (waited > (interrupt_is_pending() ? 2 * SECOND : JVM_PATIENCE) ||
            !target_is_alive(attempt->target)) {
            errno = interrupt_is_pending() ? EINTR : ETIMEDOUT;
            return fail_to_hear(attempt->target, error);
        }
        usleep(waited < SECOND ? 2000 : 50000);
    }
    return false;
}

static bool ask_to_listen(struct attempt *attempt, struct error *error) {
    const struct target *target = attempt->target;
    int working = target_open_proc(target, "cwd", O_PATH | O_DIRECTORY);
    target_act_as_owner(target);
    bool is_connected = false;
    if (faccessat(attempt->tmp, ".", W_OK, AT_EACCESS) != 0)
        fail(error, "it needs to write in its %.200s, and cannot: %s", attempt->tmp_path,
             strerror(errno));
    else if (place_trigger(attempt, working, error))
        is_connected = send_quit(target) ? wait_for_socket(attempt, error)
                                         : fail(error, "cannot signal it: %s", strerror(errno));
    if (attempt->trigger_folder >= 0)
        unlinkat(attempt->trigger_folder, attempt->trigger_name, 0);
    target_act_as_self();
    if (working >= 0)
        close(working);
    return is_connected;
}

static bool connect_or_ask(struct attempt *attempt, const struct launch *launch,
                           struct error *error) {
    target_act_as_owner(attempt->target);
    bool is_sound = try_to_connect(attempt, error);
    target_act_as_self();
    if (!is_sound || attempt->socket >= 0)
        return is_sound;
    return is_safe_to_signal(attempt->target, launch, error) && ask_to_listen(attempt, error);
}

/* Of two commands that come at once, only the first may signal. */
static bool take_turn(const struct target *target, struct error *error) {
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + JVM_PATIENCE;
    while (flock(target->proc, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           clock_now(CLOCK_MONOTONIC) < deadline)
        if (!interrupt_pause())
            return fail(error, "interrupted");
    return true;
}

static bool request_load(const struct attempt *attempt, const char *library, const char *options,
                         struct error *error) {
    const char *const words[] = {"1", "load", library, "true", options};
    struct buffer request = {0};
    struct buffer reply = {0};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        buffer_append(&request, words[i], strlen(words[i]) + 1);
    errno = ENOMEM;
    bool has_reply =
        !request.failed && channel_send_bytes(attempt->socket, request.data, request.size) &&
        interrupt_wait_for(attempt->socket, clock_now(CLOCK_MONOTONIC) + JVM_PATIENCE) &&
        read_to_end(attempt->socket, REPLY_LIMIT, &reply);
    bool is_loaded = has_reply ? hotspot_reply_is_success(reply.data, error)
                               : fail_to_hear(attempt->target, error);
    buffer_free(&request);
    buffer_free(&reply);
    return is_loaded;
}

static bool open_tmp(struct attempt *attempt, const struct launch *launch, struct error *error) {
    const char *path = attempt->tmp_path = launch_temporary_folder(launch);
    /* The JVM makes its socket under a longer name first. */
    if (strlen(path) + strlen(attempt->socket_name) + sizeof "/.tmp" >
        sizeof(struct sockaddr_un){0}.sun_path)
        return fail(error, "its -XX:AltTempDir is too long for the path of a socket");
    attempt->tmp = target_find(attempt->target, path);
    return attempt->tmp >= 0 || fail(error, "attaching needs its %s: %s", path, strerror(errno));
}

bool hotspot_load_agent(struct target *target, const char *library, const char *options,
                        struct error *error) {
    struct attempt attempt = {target, .tmp = -1, .socket = -1, .trigger_folder = -1};
    snprintf(attempt.socket_name, sizeof attempt.socket_name, ".java_pid%d", target->own_pid);
    snprintf(attempt.trigger_name, sizeof attempt.trigger_name, ".attach_pid%d", target->own_pid);
    struct launch launch;
    bool is_connected = wait_until_started(target, &launch, error) &&
                        open_tmp(&attempt, &launch, error) && take_turn(target, error) &&
                        connect_or_ask(&attempt, &launch, error);
    launch_free(&launch);
    flock(target->proc, LOCK_UN);
    bool is_loaded = is_connected && request_load(&attempt, library, options, error);
    if (attempt.socket >= 0)
        close(attempt.socket);
    if (attempt.tmp >= 0)
        close(attempt.tmp);
    return is_loaded;
}
