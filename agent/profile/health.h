/* How well the sampling has gone. */
#pragma once

#include "output/metadata.h"
#include "walker/core/frame.h"

struct health {
    uint64_t samples;
    uint64_t dropped;
    uint64_t shortened; /* samples whose stack was cut to stay under the memory limit */
    uint64_t incomplete;
    uint64_t incomplete_by_reason[WALK_END_COUNT];
    uint64_t threads_without_timer; /* the most at one time */
};

/* `stack` is NULL if the sample was not meant to have one. */
void health_count_sample(struct health *health, const struct stack *stack, bool is_shortened);
void health_add(struct health *sum, const struct health *part);
void health_describe(const struct health *health, struct metadata *metadata);
