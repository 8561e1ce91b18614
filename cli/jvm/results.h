/* How `run` and `record` end. Both have the agent write windows into a temporary folder, where they
 * survive the JVM's death. This takes them from there, has conversion.h make the user's files in a
 * sandbox, writes those, and tells the user. It parses nothing but file names. */
#pragma once

#include "cli/jvm/profiling_options.h"
#include "cli/jvm/target.h"

/* Trusts nothing in the folder, and reads it with the rights of `owner`, unless that is NULL.
 * `default_name` has no suffix. Returns an exit status. */
int results_save(const struct profiling_options *options, int folder, const struct target *owner,
                 const char *default_name);

/* Calls `visit` with the pid of each agent that is still writing in the folder, as that agent
 * knows it. Returns whether there was one. `visit` may be NULL. */
bool results_find_writers(int folder, void (*visit)(int pid, void *context), void *context);
