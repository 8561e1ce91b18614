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

/* The reply to a caller that has to prove its access to the JVM; a descriptor's number follows. The
 * caller finds the key in that link under /proc/PID/fd, sends it, and repeats its request. A
 * command that knows nothing of keys shows the text as an error. */
#define REPLY_KEY_DEMAND                                                                           \
    REPLY_FAILED "the agent needs proof of access to the JVM's process, so use a sampler command " \
                 "as new as the agent; the key is the name of descriptor "
#define KEY_PREFIX "sampler-key-"

/* Starts the name of each folder that the command makes for the agent. */
#define WORKSPACE_PREFIX ".sampler-"

/* Added to a folder's path, the options for one window that lasts as long as its session. */
#define ONE_WINDOW_OPTIONS ",loop=36500d,maxsize=0,maxage=0"

/* From `run` to the agent: what JAVA_TOOL_OPTIONS is to be for the processes that the JVM starts.
 */
#define FORK_OPTIONS_VARIABLE "SAMPLER_FORK_JAVA_TOOL_OPTIONS"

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

/* False where channel_peer() describes whoever asks, as under gVisor. Only a socket in a file then
 * keeps strangers out. */
bool channel_knows_peers(void);

/* Never raises SIGPIPE. */
bool channel_send_bytes(int socket, const void *bytes, size_t size);
bool channel_send(int socket, const char *message);

#define NO_DEADLINE INT64_MAX

/* Replaces `message`. The deadline is on the monotonic clock. On failure errno says why: ECONNRESET
 * at the end of the stream, and EAGAIN after the deadline or the socket's time-out. */
bool channel_receive(int socket, int64_t deadline, struct buffer *message);

/* Fills `text` with hexadecimal digits that nobody can guess, and a NUL. */
bool random_text(char *text, size_t size);

/* Unlinks the files in a folder that has no subfolders. Follows no link. */
void workspace_empty(int folder);
