#include "support/channel.h"

#include "support/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

struct channel_address channel_agent_address(uint64_t pid_namespace, pid_t pid) {
    struct channel_address address = {.name.sun_family = AF_UNIX};
    int size = snprintf(address.name.sun_path + 1, sizeof address.name.sun_path - 1,
                        "sampler/%" PRIu64 "/%d", pid_namespace, pid);
    address.size = offsetof(struct sockaddr_un, sun_path) + 1 + size;
    return address;
}

bool channel_path_address(const char *path, struct channel_address *address) {
    *address = (struct channel_address){.name.sun_family = AF_UNIX, .size = sizeof address->name};
    if (strlen(path) >= sizeof address->name.sun_path)
        return false;
    memcpy(address->name.sun_path, path, strlen(path) + 1);
    return true;
}

bool channel_peer(int socket, struct ucred *peer) {
    socklen_t size = sizeof *peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, peer, &size) == 0;
}

bool channel_knows_peers(void) {
    struct ucred peer;
    int unconnected = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (unconnected < 0)
        return true; /* and the caller's own socket will fail with the reason */
    bool is_echoed = channel_peer(unconnected, &peer) && peer.pid != 0;
    close(unconnected);
    return !is_echoed;
}

bool channel_send_bytes(int socket, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(socket, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += sent > 0 ? sent : 0;
    }
    return true;
}

bool channel_send(int socket, const char *message) {
    return channel_send_bytes(socket, message, strlen(message) + 1);
}

static ssize_t receive_piece(int socket, int64_t deadline, char *piece, size_t size) {
    if (deadline == NO_DEADLINE)
        return recv(socket, piece, size, 0);
    int64_t left = deadline - clock_now(CLOCK_MONOTONIC);
    struct timespec wait = to_timespec(left > 0 ? left : 0);
    if (ppoll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, &wait, NULL) < 0)
        return -1;
    return recv(socket, piece, size, MSG_DONTWAIT);
}

bool channel_receive(int socket, int64_t deadline, struct buffer *message) {
    buffer_truncate(message, 0);
    while (message->size < CHANNEL_MESSAGE_LIMIT) {
        char piece[1024];
        ssize_t size = receive_piece(socket, deadline, piece, sizeof piece);
        if (size < 0 && errno == EINTR)
            continue;
        if (size <= 0) {
            errno = size == 0 ? ECONNRESET : errno;
            return false;
        }
        size_t text_size = strnlen(piece, size);
        if (!buffer_reserve(message, text_size + 1)) {
            errno = ENOMEM;
            return false;
        }
        buffer_append(message, piece, text_size);
        message->data[message->size] = '\0';
        if (text_size < (size_t)size)
            return true;
    }
    errno = EMSGSIZE;
    return false;
}

bool random_text(char *text, size_t size) {
    if (getrandom(text, size - 1, 0) != (ssize_t)size - 1)
        return false;
    for (size_t i = 0; i < size - 1; i++)
        text[i] = "0123456789abcdef"[text[i] & 15];
    text[size - 1] = '\0';
    return true;
}

void workspace_empty(int folder) {
    int own = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = own >= 0 ? fdopendir(own) : NULL;
    if (!listing) {
        if (own >= 0)
            close(own);
        return;
    }
    for (struct dirent *entry; (entry = readdir(listing));)
        unlinkat(folder, entry->d_name, 0);
    closedir(listing);
}
