/* The JVMs that a profiled JVM starts, as JMH and build tools do. Only for Agent_OnLoad, while the
 * JVM has one thread. */
#pragma once

#include "support/common.h"

/* Puts what `sampler run` has left for them into JAVA_TOOL_OPTIONS, which this JVM has read by now
 * and so does not announce. */
void forks_hand_down_agent(void);

/* Whether the agent was loaded with these very options before. A fork that inherits both the
 * environment and its parent's arguments would count every sample twice. */
bool forks_is_repeated_load(const char *options);
