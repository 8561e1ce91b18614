#include "agent/control/admission.h"

#include "support/channel.h"
#include "support/clock.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

#define KEY_PATIENCE (10 * SECOND)

enum {
    UNMAPPED_UID = 65534,
    LINE_SIZE = 256
};

struct own_descriptor own_descriptor(int number) {
    struct stat file = {0};
    if (number >= 0)
        fstat(number, &file);
    return (struct own_descriptor){number, file.st_dev, file.st_ino};
}

bool own_descriptor_is_intact(const struct own_descriptor *descriptor) {
    struct stat file;
    return descriptor->number >= 0 && fstat(descriptor->number, &file) == 0 &&
           file.st_dev == descriptor->device && file.st_ino == descriptor->inode;
}

void own_descriptor_close(const struct own_descriptor *descriptor) {
    if (own_descriptor_is_intact(descriptor))
        close(descriptor->number);
}

/* Reads the first line that starts with `prefix`, or as much of it as fits. */
static bool read_line(const char *path, const char *prefix, char line[LINE_SIZE]) {
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool is_found = false;
    while (!is_found && fgets(line, LINE_SIZE, file))
        is_found = strncmp(line, prefix, strlen(prefix)) == 0;
    fclose(file);
    return is_found;
}

/* In a user namespace, every user from outside it appears under one id. */
static bool all_users_are_mapped(void) {
    static const char map[] = "/proc/self/uid_map";
    char line[LINE_SIZE];
    if (read_line(map, "", line))
        return strstr(line, " 4294967295") != NULL;
    return access(map, F_OK) != 0 && errno == ENOENT && access("/proc/self", F_OK) == 0;
}

bool caller_is_owner_or_root(int socket) {
    struct ucred peer;
    return channel_peer(socket, &peer) && (peer.uid == 0 || peer.uid == geteuid()) &&
           (peer.uid != UNMAPPED_UID || all_users_are_mapped());
}

/* Each line starts with a mount's id, which no other namespace has. */
static bool has_our_mounts(pid_t pid) {
    char path[64];
    char theirs[LINE_SIZE];
    char ours[LINE_SIZE];
    snprintf(path, sizeof path, "/proc/%d/mountinfo", pid);
    return read_line(path, "", theirs) && read_line("/proc/self/mountinfo", "", ours) &&
           strcmp(theirs, ours) == 0;
}

/* NSpid has a number for each nested namespace, and -1 once the process is gone. */
static bool still_has_only_pid(int pidfd, pid_t pid) {
    char path[64];
    char line[LINE_SIZE];
    char expected[32];
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", pidfd);
    snprintf(expected, sizeof expected, "NSpid:\t%d\n", pid);
    return read_line(path, "NSpid:", line) && strcmp(line, expected) == 0;
}

/* The pidfd is asked last: a caller could leave its socket to a child, and its pid to another. */
bool caller_is_neighbour(int socket) {
    struct ucred peer;
    int pidfd;
    socklen_t size = sizeof pidfd;
    if (!channel_peer(socket, &peer) || peer.pid <= 0 || (peer.uid != 0 && peer.gid != getegid()) ||
        getsockopt(socket, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &size) != 0)
        return false;
    bool is_neighbour = has_our_mounts(peer.pid) && still_has_only_pid(pidfd, peer.pid);
    close(pidfd);
    return is_neighbour;
}

static bool reply(const struct own_descriptor *socket, const char *text) {
    return own_descriptor_is_intact(socket) && channel_send(socket->number, text);
}

static bool receive(const struct own_descriptor *socket, int64_t deadline, struct buffer *message) {
    return own_descriptor_is_intact(socket) && channel_receive(socket->number, deadline, message);
}

/* The key is the name of an empty file in memory. Each caller gets its own, and one try. */
bool caller_gives_key(const struct own_descriptor *socket) {
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + KEY_PATIENCE;
    char key[sizeof KEY_PREFIX + 32] = KEY_PREFIX;
    bool has_key = random_text(key + strlen(KEY_PREFIX), sizeof key - strlen(KEY_PREFIX));
    struct own_descriptor file = own_descriptor(has_key ? memfd_create(key, MFD_CLOEXEC) : -1);
    char demand[sizeof REPLY_KEY_DEMAND + 128];
    if (file.number >= 0)
        snprintf(demand, sizeof demand, REPLY_KEY_DEMAND "%d", file.number);
    else
        snprintf(demand, sizeof demand, REPLY_FAILED "the JVM cannot make a key for its caller: %s",
                 strerror(errno));
    struct buffer message = {0};
    bool is_given = receive(socket, deadline, &message) && reply(socket, demand) &&
                    file.number >= 0 && receive(socket, deadline, &message);
    bool is_right = is_given && strcmp(message.data, key) == 0;
    own_descriptor_close(&file);
    buffer_free(&message);
    return is_given &&
           reply(socket, is_right ? REPLY_OK : REPLY_FAILED "that is not the agent's key") &&
           is_right;
}
