/* The drain thread's half of the store: names windows, and queues checkpoints and profiles. */
#pragma once

#include "agent/store/state.h"

void intake_renew_instance(struct store *store);
struct window_id intake_id(const struct store *store, const char *event, int64_t start);
