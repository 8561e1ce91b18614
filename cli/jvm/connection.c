#include "cli/jvm/connection.h"

#include "cli/jvm/agent_library.h"
#include "cli/jvm/attach.h"
#include "cli/jvm/interrupt.h"
#include "cli/jvm/sockets.h"
#include "support/units.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int pid_from_arguments(const struct arguments *arguments, pid_t *pid) {
    uint64_t number;
    if (arguments->operand_count != 1)
        return usage_error(arguments, "expected one process id; 'sampler ps' lists the JVMs");
    if (!parse_count(arguments->operands[0], 1, INT32_MAX, &number, NULL))
        return usage_error(arguments, "'%s' is not a process id; 'sampler ps' lists the JVMs",
                           arguments->operands[0]);
    *pid = (pid_t)number;
    return STATUS_SUCCESS;
}

static int call_listening_agent(const struct target *target) {
    if (!target_has_agent(target) || !channel_knows_peers() ||
        !target_enter_namespace(target, "net"))
        return -1;
    struct channel_address address =
        channel_agent_address(target_namespace(target, "pid"), target->own_pid);
    return socket_connect(target, &address);
}

static int listen_in(const struct workspace *workspace, const struct target *target) {
    struct channel_address address;
    channel_path_address(descriptor_path(workspace->folder, "/socket").text, &address);
    target_act_as_owner(target);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener >= 0 && (bind(listener, (struct sockaddr *)&address.name, address.size) != 0 ||
                          listen(listener, 4) != 0)) {
        close(listener);
        listener = -1;
    }
    target_act_as_self();
    return listener;
}

/* The agent has called by the time that the JVM reports it loaded. */
static bool accept_agent(struct connection *connection, int listener, struct error *error) {
    for (int caller; (caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(caller))
        if (socket_leads_to(caller, &connection->target)) {
            socket_limit_waits(caller);
            connection->socket = caller;
            return true;
        }
    return fail(error, "the agent was loaded but did not call back; the JVM's standard error may "
                       "say why");
}

static bool load_agent(struct target *target, const struct workspace *meeting, const char *backend,
                       struct error *error) {
    char library[PATH_MAX];
    char options[PATH_MAX + 64];
    struct workspace copies = NO_WORKSPACE;
    snprintf(options, sizeof options, "connect=%s/socket,backend=%s", meeting->path, backend);
    bool is_loaded = agent_library_provide(target, &copies, library, error) &&
                     (target->kind == VM_OPENJ9 ? openj9_load_agent : hotspot_load_agent)(
                         target, library, options, error);
    workspace_remove(&copies, target);
    return is_loaded;
}

static bool attach(struct connection *connection, const char *backend, struct error *error) {
    struct target *target = &connection->target;
    struct workspace meeting;
    if (!workspace_create(&meeting, target, false, error))
        return false;
    int listener = listen_in(&meeting, target);
    bool is_connected =
        listener >= 0 ? load_agent(target, &meeting, backend, error) &&
                            accept_agent(connection, listener, error)
                      : fail(error, "cannot listen in %.200s: %s", meeting.path, strerror(errno));
    if (listener >= 0)
        close(listener);
    workspace_remove(&meeting, target);
    return is_connected || fail(error, "cannot attach to JVM %d: %s", target->pid, error->text);
}

bool connection_open(struct connection *connection, pid_t pid, const char *backend,
                     struct error *error) {
    *connection = (struct connection){.socket = -1};
    if (!target_open_jvm(&connection->target, pid, error))
        return false;
    if (backend == LEAVE_ALONE && !target_has_agent(&connection->target))
        return true;
    connection->socket = call_listening_agent(&connection->target);
    return connection->socket >= 0 || attach(connection, backend ? backend : "auto", error);
}

void connection_close(struct connection *connection) {
    if (connection->socket >= 0)
        close(connection->socket);
    connection->socket = -1;
    buffer_free(&connection->reply);
    target_close(&connection->target);
}

static char *reply_after(const struct connection *connection, const char *first_line) {
    char *reply = connection->reply.data;
    return strncmp(reply, first_line, strlen(first_line)) == 0 ? reply + strlen(first_line) : NULL;
}

/* After Ctrl-C a reply that is on its way is still taken, so that the conversation can go on. */
static bool wait_for_reply(int socket) {
    enum {
        GRACE_MILLISECONDS = 2000
    };
    if (interrupt_wait_for(socket, clock_now(CLOCK_MONOTONIC) + JVM_PATIENCE))
        return true;
    if (errno != EINTR)
        return false;
    struct pollfd poller = {.fd = socket, .events = POLLIN};
    int ready = TEMP_FAILURE_RETRY(poll(&poller, 1, GRACE_MILLISECONDS));
    errno = EINTR;
    return ready > 0;
}

static bool exchange(struct connection *connection, const char *request, struct error *error) {
    /* An agent that refuses says why and hangs up, so there may be a reply though this fails. */
    channel_send(connection->socket, request);
    if (wait_for_reply(connection->socket) &&
        channel_receive(connection->socket, NO_DEADLINE, &connection->reply))
        return true;
    connection->is_lost = true;
    return fail_to_hear(&connection->target, error);
}

/* Leaves the agent's verdict in `reply`. */
static bool give_key(struct connection *connection, const char *descriptor, struct error *error) {
    const struct target *target = &connection->target;
    char name[32];
    char link[128] = "";
    snprintf(name, sizeof name, "fd/%lu", strtoul(descriptor, NULL, 10));
    char *key = target_read_link(target, name, link, sizeof link) ? strstr(link, KEY_PREFIX) : NULL;
    if (!key)
        return fail(error, "cannot read the agent's key at /proc/%d/%s: %s", target->pid, name,
                    *link ? "it is not there" : strerror(errno));
    return exchange(connection, strsep(&key, " "), error);
}

char *connection_request(struct connection *connection, const char *request, struct error *error) {
    connection->is_usage_error = false;
    if (!exchange(connection, request, error))
        return NULL;
    const char *descriptor = reply_after(connection, REPLY_KEY_DEMAND);
    if (descriptor &&
        (!give_key(connection, descriptor, error) ||
         (reply_after(connection, REPLY_OK) && !exchange(connection, request, error))))
        return NULL;
    if (reply_after(connection, REPLY_OK))
        return reply_after(connection, REPLY_OK);
    connection->is_usage_error = reply_after(connection, REPLY_USAGE) != NULL;
    const char *line_end = strchr(connection->reply.data, '\n');
    fail(error, "%s", line_end ? line_end + 1 : "the agent's reply makes no sense");
    return NULL;
}

bool connection_status(struct connection *connection, struct status_reply *reply,
                       struct error *error) {
    char nothing[] = "";
    char *text =
        connection->socket >= 0 ? connection_request(connection, "status", error) : nothing;
    if (text)
        status_parse(text, reply);
    return text != NULL;
}

bool connection_stop_session(struct connection *connection, uint64_t number, struct error *error) {
    char request[32];
    snprintf(request, sizeof request, "stop %" PRIu64, number);
    return connection_request(connection, request, error) != NULL;
}
