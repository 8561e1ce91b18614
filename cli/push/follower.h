/* Sends a folder's windows, oldest first, and decides when to try again. */
#pragma once

#include "cli/push/shipment.h"

struct follower_settings {
    const char *folder;
    const char *state_path;
    enum protocol protocol;
    struct metadata overrides;
    struct part_limits limits;
    bool once;
    uint64_t retries; /* with `once`: how many failures in a row to sit out */
    bool resends_refused;
    bool is_verbose;
};

/* Returns the exit status. */
int follower_run(const struct follower_settings *settings, struct server *server);
