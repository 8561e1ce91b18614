/* How well the sampling has gone. */
#pragma once

#include "output/metadata.h"
#include "walker/core/walk_end.h"

struct health {
    uint64_t samples;
    uint64_t dropped;
    uint64_t shortened; /* samples whose stack was cut to stay under the memory limit */
    uint64_t incomplete;
    uint64_t incomplete_by_reason[WALK_END_COUNT];
    uint64_t threads_without_timer; /* the most at one time */
    int64_t own_cpu_time;           /* the whole agent's */
};

void health_add(struct health *sum, const struct health *part);
void health_describe(const struct health *health, struct metadata *metadata);

/* Sets a key that has no field of its own. */
void health_describe_count(struct metadata *metadata, const char *key, uint64_t count);
