/* One window, read from its file and cut into requests that the server will take. */
#pragma once

#include "cli/push/ledger.h"
#include "cli/push/server.h"
#include "output/profile.h"

struct part_limits {
    size_t size; /* unpacked */
    uint32_t stacks;
    uint32_t depth;
};

enum shipment_result {
    SHIPMENT_READY,
    SHIPMENT_NONE, /* its JVM is still writing it, or wrote nothing; or it has been deleted */
    SHIPMENT_UNREADABLE,
};

/* The service and tags of `overrides` replace the window's own. */
enum shipment_result shipment_load(const char *folder, struct window_entry *entry,
                                   const struct metadata *overrides, struct profile **profile,
                                   struct error *error);

/* Sends the next part, and moves `progress` on if it is accepted. Lowers `limits` when the server
 * finds a part too large, and gives VERDICT_REFUSED once no smaller one can be made. */
void shipment_send_part(struct server *server, const struct profile *profile,
                        struct part_limits *limits, struct window_progress *progress,
                        struct answer *answer);
