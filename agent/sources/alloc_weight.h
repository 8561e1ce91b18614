/* How many bytes a sampled allocation stands for. Pure arithmetic, for any thread. */
#pragma once

#include "agent/threads/thread_table.h"
#include "walker/hotspot/java_thread.h"

/* For a sampler that picks one byte in `interval` at random. */
double alloc_weight(double size, double interval);

/* For HotSpot's before JDK 25, which does not quite. `history` is the thread's, and starts as
 * zeros. `carries_overshoot` is for JDK 11 to 13. */
double alloc_weight_corrected(struct alloc_history *history, const struct allocation *allocation,
                              double interval, bool carries_overshoot);
