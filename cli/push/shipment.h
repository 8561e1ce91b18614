/* One window, read from its file and cut into requests that the server will take. */
#pragma once

#include "cli/push/ledger.h"
#include "cli/push/server.h"
#include "output/profile.h"

struct part_limits {
    size_t size;     /* unpacked */
    uint32_t stacks; /* or samples */
    uint32_t depth;  /* 0 for any */
};

enum shipment_result {
    SHIPMENT_READY,
    SHIPMENT_NONE, /* its JVM is still writing it, or wrote nothing; or it has been deleted */
    SHIPMENT_UNREADABLE,
};

/* Set the first two, and leave the rest zeroed. */
struct shipment {
    enum protocol protocol;
    const struct metadata *overrides; /* its service and tags replace the window's own */
    struct profile *profile;
    struct sample_log **logs; /* for OTLP */
    size_t log_count, log_capacity;
};

/* Lists what is sent as one: for Pyroscope each event of a window, and for OTLP each file. */
bool shipment_list(enum protocol protocol, struct window_list *list, const char *folder,
                   struct error *error);

/* Whatever the result, free it afterwards. */
enum shipment_result shipment_load(struct shipment *shipment, const char *folder,
                                   struct window_entry *entry, struct error *error);
void shipment_free(struct shipment *shipment);

/* Sends the next part, and moves `progress` on if it is accepted. Lowers `limits` when the server
 * finds a part too large, and gives VERDICT_REFUSED once no smaller one can be made. */
void shipment_send_part(const struct shipment *shipment, struct server *server,
                        struct part_limits *limits, struct window_progress *progress,
                        struct answer *answer);

/* The steps that the protocols share. `count` is the stacks or samples in the part that was sent.
 */
enum shipment_result shipment_load_sums(struct shipment *shipment, const char *folder,
                                        struct window_entry *entry, struct error *error);
void shipment_shrink_parts(struct part_limits *limits, uint32_t count, struct answer *answer);
void shipment_advance(struct window_progress *progress, uint32_t position, uint32_t end);
