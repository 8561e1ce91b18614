/* Looks among the processes that `run`'s command has started for JVMs that did not get the agent,
 * as when one is given an environment of its own, so that the user is told. */
#pragma once

#include "support/common.h"

#include <sys/types.h>

enum {
    MISSED_JVM_LIMIT = 64
};

/* Starts zeroed. */
struct missed_jvms {
    pid_t pids[MISSED_JVM_LIMIT];
    size_t count;
    char first_program[128];
};

/* Adds those that run now. Cheap enough for a few times a second. */
void missed_jvms_look(struct missed_jvms *missed, pid_t ancestor);
void missed_jvms_report(const struct missed_jvms *missed);
