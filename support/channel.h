/* How the `sampler` command talks to an agent: on a Unix socket, one reply for each request, each a
 * text that ends in a NUL. docs/attach.md lists the requests. Not signal-safe. */
#pragma once

#include "support/buffer.h"

#include <sys/socket.h>
#include <sys/un.h>

/* The first line of a reply. */
#define REPLY_OK "ok\n"
#define REPLY_FAILED "failed\n"
#define REPLY_USAGE "usage\n"

/* Starts the name of each folder that the command makes for the agent. */
#define WORKSPACE_PREFIX ".sampler-"

/* Added to a folder's path, the options for one window that lasts as long as its session. */
#define ONE_WINDOW_OPTIONS ",loop=36500d,maxsize=0,maxage=0"

enum {
    CHANNEL_MESSAGE_LIMIT = 256 << 10
};

struct channel_address {
    struct sockaddr_un name;
    socklen_t size;
};

/* Where a process's agent listens. The name is abstract, so it leaves no file behind. */
struct channel_address channel_agent_address(uint64_t pid_namespace, pid_t pid);

/* False if the path is too long. */
bool channel_path_address(const char *path, struct channel_address *address);

bool channel_peer(int socket, struct ucred *peer);

/* Never raises SIGPIPE. */
bool channel_send_bytes(int socket, const void *bytes, size_t size);
bool channel_send(int socket, const char *message);

/* Replaces `message`. On failure errno says why: ECONNRESET at the end of the stream, and EAGAIN
 * after the socket's time-out. */
bool channel_receive(int socket, struct buffer *message);

/* Unlinks the files in a folder that has no subfolders. Follows no link. */
void workspace_empty(int folder);
