#include "agent/control/control.h"

#include "agent/base/log.h"
#include "agent/base/own_thread.h"
#include "agent/control/conversation.h"
#include "support/channel.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CLIENT_LIMIT = 16,
    UNMAPPED_UID = 65534,
    PAUSE_MILLISECONDS = 50
};

/* Native code may close a descriptor that is not its own, and get the number again for a file. */
struct own_socket {
    int number;
    dev_t device;
    ino_t inode;
};

struct client {
    struct own_socket socket;
    struct conversation conversation;
};

static atomic_int client_count;

static struct own_socket own_socket(int number) {
    struct stat file = {0};
    if (number >= 0)
        fstat(number, &file);
    return (struct own_socket){number, file.st_dev, file.st_ino};
}

static bool is_still_ours(const struct own_socket *socket) {
    struct stat file;
    return socket->number >= 0 && fstat(socket->number, &file) == 0 &&
           file.st_dev == socket->device && file.st_ino == socket->inode;
}

/* False if the socket is no longer ours. */
static bool wait_for_input(const struct own_socket *socket) {
    struct pollfd poller = {.fd = socket->number, .events = POLLIN};
    while (is_still_ours(socket))
        if (poll(&poller, 1, -1) >= 0 || errno != EINTR)
            return is_still_ours(socket);
    return false;
}

/* In a user namespace, every user from outside it appears under one id. */
static bool all_users_are_mapped(void) {
    char line[128] = "";
    FILE *map = fopen("/proc/self/uid_map", "re");
    if (!map)
        return errno == ENOENT && access("/proc/self", F_OK) == 0;
    bool is_whole = fgets(line, sizeof line, map) && strstr(line, " 4294967295");
    fclose(map);
    return is_whole;
}

static bool may_control(int socket) {
    struct ucred peer;
    return channel_peer(socket, &peer) && (peer.uid == 0 || peer.uid == geteuid()) &&
           (peer.uid != UNMAPPED_UID || all_users_are_mapped());
}

static void *serve(void *argument) {
    struct client *client = argument;
    struct buffer request = {0};
    bool is_open = true;
    while (is_open && wait_for_input(&client->socket) &&
           channel_receive(client->socket.number, &request)) {
        struct buffer reply = {0};
        conversation_answer(&client->conversation, request.data, &reply);
        is_open = is_still_ours(&client->socket) &&
                  channel_send(client->socket.number,
                               reply.failed ? REPLY_FAILED "the JVM is out of memory" : reply.data);
        buffer_free(&reply);
    }
    conversation_end(&client->conversation);
    if (is_still_ours(&client->socket))
        close(client->socket.number);
    buffer_free(&request);
    free(client);
    client_count--;
    return NULL;
}

static bool start_serving(int socket, struct error *error) {
    struct client *client = calloc(1, sizeof *client);
    if (!client)
        return fail(error, "the JVM is out of memory");
    client->socket = own_socket(socket);
    pthread_t thread;
    int problem = own_thread_start(&thread, "sampler-client", serve, client);
    if (problem) {
        free(client);
        return fail(error, "the JVM cannot start a thread: %s", strerror(problem));
    }
    pthread_detach(thread);
    return true;
}

/* Takes the socket over. */
static bool admit(int socket, struct error *error) {
    if (++client_count > CLIENT_LIMIT)
        fail(error, "%d commands are connected to the agent already", CLIENT_LIMIT);
    else if (!may_control(socket))
        fail(error, "only the JVM's owner and root can control the agent");
    else if (start_serving(socket, error))
        return true;
    client_count--;
    char refusal[sizeof error->text + sizeof REPLY_FAILED];
    snprintf(refusal, sizeof refusal, REPLY_FAILED "%s", error->text);
    channel_send(socket, refusal);
    close(socket);
    return false;
}

bool control_connect(const char *path, struct error *error) {
    struct channel_address address;
    if (!channel_path_address(path, &address))
        return fail(error, "bad option 'connect=%s': the path is too long", path);
    int caller = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (caller >= 0 && connect(caller, (struct sockaddr *)&address.name, address.size) == 0)
        return admit(caller, error);
    fail(error, "cannot reach the sampler command at %s: %s", path, strerror(errno));
    if (caller >= 0)
        close(caller);
    return false;
}

static struct own_socket open_listener(void) {
    struct stat namespace = {0};
    stat("/proc/self/ns/pid", &namespace);
    struct channel_address address = channel_agent_address(namespace.st_ino, getpid());
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener >= 0 && bind(listener, (struct sockaddr *)&address.name, address.size) == 0 &&
        listen(listener, CLIENT_LIMIT) == 0)
        return own_socket(listener);
    log_info("cannot listen for the sampler command, which will have to attach: %s",
             strerror(errno));
    if (listener >= 0)
        close(listener);
    return own_socket(-1);
}

static struct own_socket listener;

static void *accept_clients(void *unused) {
    while (listener.number >= 0) {
        if (!wait_for_input(&listener)) {
            listener = open_listener();
            continue;
        }
        struct error error;
        int client = accept4(listener.number, NULL, NULL, SOCK_CLOEXEC);
        /* Neither strangers nor a lack of descriptors may keep this thread busy. */
        if (client < 0 || !admit(client, &error))
            poll(NULL, 0, PAUSE_MILLISECONDS);
    }
    return unused;
}

void control_listen(void) {
    static atomic_flag has_run = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&has_run))
        return;
    listener = open_listener();
    if (listener.number < 0)
        return;
    pthread_t thread;
    if (own_thread_start(&thread, "sampler-control", accept_clients, NULL) == 0)
        pthread_detach(thread);
    else
        close(listener.number);
}
