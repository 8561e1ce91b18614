/* One session's open profile of one event. For the drain thread. */
#pragma once

#include "agent/profile/health.h"
#include "agent/profile/spelling.h"

struct recorder;

/* A count is `unit` of a sample's weight. `options` must outlive it. NULL if out of memory. */
struct recorder *recorder_new(const struct options *options, uint64_t unit, size_t budget);
void recorder_free(struct recorder *recorder);
size_t recorder_memory(const struct recorder *recorder);

void recorder_record(struct recorder *recorder, struct modules *modules,
                     const struct observation *observation);

/* Counts `weight` on the last stack of that subject. False if it has none here. */
bool recorder_recount(struct recorder *recorder, uint32_t subject, uint32_t generation,
                      uint64_t weight);

struct profile *recorder_profile(struct recorder *recorder);

/* Of the open profile. */
struct health *recorder_health(struct recorder *recorder);

/* Hands the profile over, and begins another that knows the stacks of the subjects for which
 * `is_current` holds. NULL, and no change, if out of memory. */
struct profile *recorder_rotate(struct recorder *recorder,
                                bool (*is_current)(uint32_t subject, uint32_t generation));

/* Hands the profile over. Only recorder_free() may follow. */
struct profile *recorder_finish(struct recorder *recorder);
