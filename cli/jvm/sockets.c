#include "cli/jvm/sockets.h"

#include "cli/jvm/attach.h"
#include "support/units.h"

#include <errno.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

void socket_limit_waits(int socket) {
    struct timeval limit = {.tv_sec = JVM_PATIENCE / SECOND};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

bool socket_leads_to(int socket, const struct target *target) {
    struct ucred peer;
    return channel_peer(socket, &peer) && (peer.pid == target->pid || !channel_knows_peers());
}

int socket_connect(const struct target *target, const struct channel_address *address) {
    int caller = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (caller < 0)
        return -1;
    socket_limit_waits(caller);
    target_act_as_owner(target);
    bool is_connected =
        connect(caller, (const struct sockaddr *)&address->name, address->size) == 0;
    target_act_as_self();
    if (is_connected && socket_leads_to(caller, target))
        return caller;
    int problem = is_connected ? EADDRINUSE : errno;
    close(caller);
    errno = problem;
    return -1;
}

bool fail_to_hear(const struct target *target, struct error *error) {
    int problem = errno;
    if (problem == EINTR)
        return fail(error, "interrupted");
    if (!target_is_alive(target))
        return fail(error, "the JVM has ended");
    if (problem == ETIMEDOUT || problem == EAGAIN)
        return fail(error, "the JVM did not answer within %s", format_time(JVM_PATIENCE).text);
    return fail(error, "lost the connection to the JVM: %s", strerror(problem));
}
