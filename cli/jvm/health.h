/* An agent's reply to `status`. Keys that a newer or older agent adds or lacks are no error. */
#pragma once

#include "support/common.h"

#include <stdio.h>
#include <sys/types.h>

enum {
    HEALTH_FIELD_LIMIT = 64,
    HEALTH_SESSION_LIMIT = 32
};

struct health_fields {
    struct {
        const char *key;
        const char *value;
    } items[HEALTH_FIELD_LIMIT];
    size_t count;
};

struct agent_health {
    struct health_fields agent; /* empty if the JVM has no agent */
    struct health_fields sessions[HEALTH_SESSION_LIMIT];
    size_t session_count;
};

/* Points into `text`, which it cuts up. Keys are left out unless they are made of a-z, `_` and `.`,
 * and values lose their control characters. */
void health_parse(char *text, struct agent_health *health);

/* Empty, or 0, if the key is missing. */
const char *health_text(const struct health_fields *fields, const char *key);
uint64_t health_number(const struct health_fields *fields, const char *key);

/* NULL if that session is not running. */
const struct health_fields *health_session(const struct agent_health *health, uint64_t number);

void health_print_text(FILE *stream, pid_t pid, const struct agent_health *health);
void health_print_json(FILE *stream, pid_t pid, const struct agent_health *health);
void health_print_prometheus(FILE *stream, pid_t pid, const struct agent_health *health);
