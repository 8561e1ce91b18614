/* The JVMs' own ways of loading an agent while they run. */
#pragma once

#include "cli/jvm/target.h"
#include "support/clock.h"

/* How long a JVM may take over one step, as it may be in a long garbage collection. */
#define JVM_PATIENCE (30 * SECOND)

/* `library` is as the JVM's dlopen() is to see it. */
bool hotspot_load_agent(struct target *target, const char *library, const char *options,
                        struct error *error);
bool openj9_load_agent(struct target *target, const char *library, const char *options,
                       struct error *error);
