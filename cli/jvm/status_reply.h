/* An agent's reply to `status`. Keys that a newer or older agent adds or lacks are no error. */
#pragma once

#include "support/common.h"

#include <stdio.h>
#include <sys/types.h>

enum {
    STATUS_FIELD_LIMIT = 128,
    STATUS_SESSION_LIMIT = 32
};

struct status_fields {
    struct {
        const char *key;
        const char *value;
    } items[STATUS_FIELD_LIMIT];
    size_t count;
};

struct status_reply {
    struct status_fields agent; /* empty if the JVM has no agent */
    struct status_fields sessions[STATUS_SESSION_LIMIT];
    size_t session_count;
};

/* Points into `text`, which it cuts up. Keys are left out unless they are made of a-z, digits and
 * `_.-`, and values lose their control characters. */
void status_parse(char *text, struct status_reply *reply);

/* Empty, or 0, if the key is missing. */
const char *status_text(const struct status_fields *fields, const char *key);
uint64_t status_number(const struct status_fields *fields, const char *key);

/* NULL if that session is not running. */
const struct status_fields *status_session(const struct status_reply *reply, uint64_t number);

void status_print_text(FILE *stream, pid_t pid, const struct status_reply *reply);
void status_print_json(FILE *stream, pid_t pid, const struct status_reply *reply);
void status_print_prometheus(FILE *stream, pid_t pid, const struct status_reply *reply);
