/* A conversation with the agent in a JVM. */
#pragma once

#include "cli/command.h"
#include "cli/jvm/status_reply.h"
#include "cli/jvm/target.h"

struct connection {
    struct target target;
    int socket;
    struct buffer reply;
    bool is_usage_error; /* the last request failed for a mistake of the user's */
    bool is_lost;
};

/* Reads the one operand. Returns an exit status, having reported any mistake. */
int pid_from_arguments(const struct arguments *arguments, pid_t *pid);

#define LEAVE_ALONE NULL

/* A JVM without the agent gets it, with that back end; with LEAVE_ALONE the call succeeds and
 * `socket` is -1. Call connection_close() whatever the result. */
bool connection_open(struct connection *connection, pid_t pid, const char *backend,
                     struct error *error);
void connection_close(struct connection *connection);

/* Returns the reply's text, which lasts until the next request, or NULL. */
char *connection_request(struct connection *connection, const char *request, struct error *error);

/* `reply` lasts until the next request. Without an agent it is empty. */
bool connection_status(struct connection *connection, struct status_reply *reply,
                       struct error *error);

bool connection_stop_session(struct connection *connection, uint64_t number, struct error *error);
