#include "agent/control/control.h"

#include "agent/base/notices.h"
#include "agent/base/own_thread.h"
#include "agent/control/admission.h"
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
    PAUSE_MILLISECONDS = 50
};

struct client {
    struct own_descriptor socket;
    bool needs_key;
    struct conversation conversation;
};

/* Apart, so that callers who will never have the key cannot use up the others' places. */
static atomic_int admitted_count;
static atomic_int unproven_count;

/* False if the socket is no longer ours. */
static bool wait_for_input(const struct own_descriptor *socket) {
    struct pollfd poller = {.fd = socket->number, .events = POLLIN};
    while (own_descriptor_is_intact(socket))
        if (poll(&poller, 1, -1) >= 0 || errno != EINTR)
            return own_descriptor_is_intact(socket);
    return false;
}

static bool take_place(atomic_int *count) {
    if (++*count <= CLIENT_LIMIT)
        return true;
    --*count;
    return false;
}

static void refuse(const struct own_descriptor *socket, const struct error *error) {
    char refusal[sizeof error->text + sizeof REPLY_FAILED];
    snprintf(refusal, sizeof refusal, REPLY_FAILED "%s", error->text);
    if (own_descriptor_is_intact(socket))
        channel_send(socket->number, refusal);
}

static bool fail_as_full(struct error *error) {
    return fail(error, "%d commands are connected to the agent already", CLIENT_LIMIT);
}

static bool admit_by_key(struct client *client) {
    bool has_key = caller_gives_key(&client->socket);
    unproven_count--;
    if (!has_key || take_place(&admitted_count))
        return has_key;
    struct error error;
    fail_as_full(&error);
    refuse(&client->socket, &error);
    return false;
}

static void converse(struct client *client) {
    struct buffer request = {0};
    bool is_open = true;
    while (is_open && wait_for_input(&client->socket) &&
           channel_receive(client->socket.number, NO_DEADLINE, &request)) {
        struct buffer reply = {0};
        conversation_answer(&client->conversation, request.data, &reply);
        is_open = own_descriptor_is_intact(&client->socket) &&
                  channel_send(client->socket.number,
                               reply.failed ? REPLY_FAILED "the JVM is out of memory" : reply.data);
        buffer_free(&reply);
    }
    conversation_end(&client->conversation);
    buffer_free(&request);
}

static void *serve(void *argument) {
    struct client *client = argument;
    if (!client->needs_key || admit_by_key(client)) {
        converse(client);
        admitted_count--;
    }
    own_descriptor_close(&client->socket);
    free(client);
    return NULL;
}

static bool start_serving(struct own_descriptor socket, bool needs_key, struct error *error) {
    struct client *client = calloc(1, sizeof *client);
    if (!client)
        return fail(error, "the JVM is out of memory");
    client->socket = socket;
    client->needs_key = needs_key;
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
static bool admit(int number, bool needs_key, struct error *error) {
    struct own_descriptor socket = own_descriptor(number);
    atomic_int *count = needs_key ? &unproven_count : &admitted_count;
    if (!caller_is_owner_or_root(number))
        fail(error, "only the JVM's owner and root can control the agent");
    else if (!take_place(count))
        fail_as_full(error);
    else if (start_serving(socket, needs_key, error))
        return true;
    else
        --*count;
    refuse(&socket, error);
    close(number);
    return false;
}

/* Whoever could have the JVM load the agent has shown access enough. */
bool control_connect(const char *path, struct error *error) {
    struct channel_address address;
    if (!channel_path_address(path, &address))
        return fail(error, "bad option 'connect=%s': the path is too long", path);
    int caller = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (caller >= 0 && connect(caller, (struct sockaddr *)&address.name, address.size) == 0)
        return admit(caller, false, error);
    fail(error, "cannot reach the sampler command at %s: %s", path, strerror(errno));
    if (caller >= 0)
        close(caller);
    return false;
}

static struct own_descriptor open_listener(void) {
    if (!channel_knows_peers()) {
        notice_raise("control", LOG_LEVEL_INFO,
                     "the sampler command will have to attach, as this kernel does not say who "
                     "calls a socket");
        return own_descriptor(-1);
    }
    struct stat namespace = {0};
    stat("/proc/self/ns/pid", &namespace);
    struct channel_address address = channel_agent_address(namespace.st_ino, getpid());
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener >= 0 && bind(listener, (struct sockaddr *)&address.name, address.size) == 0 &&
        listen(listener, CLIENT_LIMIT) == 0)
        return own_descriptor(listener);
    notice_raise("control", LOG_LEVEL_INFO,
                 "cannot listen for the sampler command, which will have to attach: %s",
                 strerror(errno));
    if (listener >= 0)
        close(listener);
    return own_descriptor(-1);
}

static struct own_descriptor listener;

static void *accept_clients(void *unused) {
    while (listener.number >= 0) {
        if (!wait_for_input(&listener)) {
            listener = open_listener();
            continue;
        }
        struct error error;
        int client = accept4(listener.number, NULL, NULL, SOCK_CLOEXEC);
        bool needs_key = client >= 0 && !caller_is_neighbour(client);
        /* Neither strangers nor a lack of descriptors may keep this thread busy. */
        if (client < 0 || !admit(client, needs_key, &error) || needs_key)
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
