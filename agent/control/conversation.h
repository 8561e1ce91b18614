/* One command's requests and their replies. Private to this folder. */
#pragma once

#include "support/buffer.h"

#include <limits.h>

/* Starts zeroed. */
struct conversation {
    uint32_t session; /* the recording that lasts no longer than this conversation */
    char folder[PATH_MAX];
};

void conversation_answer(struct conversation *conversation, char *request, struct buffer *reply);

/* Stops the recording, if there is one, and removes its folder. */
void conversation_end(struct conversation *conversation);

#define NO_STATUS "the agent's background thread does not answer"

/* `key=value` lines: the agent's, then those of each session, which start with `session`. */
bool status_append(struct buffer *text);
