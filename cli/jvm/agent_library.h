/* Finds libsampler.so, and brings it to a JVM that cannot see it. */
#pragma once

#include "cli/jvm/target_files.h"

#define AGENT_NAME "libsampler.so"

/* Beside this program, or in a library folder beside its `bin`. */
bool agent_library_find(char path[PATH_MAX], struct error *error);

/* Has the agent's own parser check the options, without any JVM. True also if it cannot be asked.
 */
bool agent_library_accepts(const char *options, struct error *error);

/* Gives the name under which the target can load the agent. Copies that this takes are put in a
 * new `copies`, which can be removed as soon as they are loaded. */
bool agent_library_provide(const struct target *target, struct workspace *copies,
                           char path[PATH_MAX], struct error *error);
