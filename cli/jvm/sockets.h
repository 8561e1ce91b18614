/* Unix sockets to a target. */
#pragma once

#include "cli/jvm/target.h"
#include "support/channel.h"

/* Connects as the owner. Returns -1 on failure; errno is EADDRINUSE if another process listens. */
int socket_connect(const struct target *target, const struct channel_address *address);

bool socket_leads_to(int socket, const struct target *target);

/* Makes a blocked call give up after JVM_PATIENCE. */
void socket_limit_waits(int socket);

/* Explains, from errno, why nothing came from the JVM. Returns false. */
bool fail_to_hear(const struct target *target, struct error *error);
