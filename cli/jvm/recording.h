/* What `run` and `record` share. Both have the agent write windows into a temporary folder, where
 * they survive the JVM's death, and then turn those into the user's files. */
#pragma once

#include "cli/command.h"
#include "support/buffer.h"

extern const struct command_option recording_options[];

struct recording {
    const char *output;    /* NULL for the default */
    struct buffer options; /* for the agent; each is followed by a comma */
};

/* Returns an exit status, having reported any mistake. Free `options` whatever the result. */
int recording_prepare(struct recording *recording, const struct arguments *arguments);

/* Sums the folder's windows and writes one file for each event, reporting each. Trusts nothing in
 * the folder. Returns an exit status. */
int recording_save(const struct recording *recording, int folder, const char *default_output);

/* Calls `visit` with the pid of each agent that is still writing in the folder, as that agent
 * knows it. Returns whether there was one. `visit` may be NULL. */
bool recording_find_writers(int folder, void (*visit)(int pid, void *context), void *context);
