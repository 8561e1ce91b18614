/* Adds up what the agent holds, and shares out what `memlimit` leaves. For the drain thread. */
#pragma once

#include "agent/session/session.h"

/* `sessions` has NULL where vacant. Returns the agent's memory, including what it takes to write
 * the windows as they stand. */
size_t memory_share(struct session *const sessions[SESSION_LIMIT]);
