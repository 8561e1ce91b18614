/* shipment.h for OTLP, which takes every event of a window at once, with its times. */
#pragma once

#include "cli/push/shipment.h"

enum shipment_result otlp_shipment_load(struct shipment *shipment, const char *folder,
                                        struct window_entry *entry, struct error *error);
void otlp_shipment_send_part(const struct shipment *shipment, struct server *server,
                             struct part_limits *limits, struct window_progress *progress,
                             struct answer *answer);
