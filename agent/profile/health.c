#include "agent/profile/health.h"

#include <inttypes.h>
#include <stdio.h>

/* WALK_ROOT if nothing is missing but what a depth limit cut off. */
static enum walk_end flaw_of(const struct stack *stack) {
    if (stack->end != WALK_ROOT && stack->end != WALK_TRUNCATED)
        return stack->end;
    return stack->gap == WALK_CONTINUES ? WALK_ROOT : stack->gap;
}

void health_count_sample(struct health *health, const struct stack *stack, bool is_shortened) {
    health->samples++;
    health->shortened += is_shortened;
    enum walk_end flaw = stack ? flaw_of(stack) : WALK_ROOT;
    if (flaw != WALK_ROOT) {
        health->incomplete++;
        health->incomplete_by_reason[flaw]++;
    }
}

void health_add(struct health *sum, const struct health *part) {
    sum->samples += part->samples;
    sum->dropped += part->dropped;
    sum->shortened += part->shortened;
    sum->incomplete += part->incomplete;
    for (size_t i = 0; i < WALK_END_COUNT; i++)
        sum->incomplete_by_reason[i] += part->incomplete_by_reason[i];
    sum->threads_without_timer = larger(sum->threads_without_timer, part->threads_without_timer);
}

void health_describe(const struct health *health, struct metadata *metadata) {
    metadata->samples = (int64_t)health->samples;
    metadata->dropped = (int64_t)health->dropped;
    metadata->shortened = (int64_t)health->shortened;
    metadata->incomplete = (int64_t)health->incomplete;
    metadata->threads_without_timer = (int64_t)health->threads_without_timer;
    for (enum walk_end reason = 0; reason < WALK_END_COUNT; reason++) {
        if (health->incomplete_by_reason[reason] == 0)
            continue;
        char key[64], value[24];
        (void)snprintf(key, sizeof key, "incomplete.%s", walk_end_name(reason));
        (void)snprintf(value, sizeof value, "%" PRIu64, health->incomplete_by_reason[reason]);
        metadata_set(metadata, key, value);
    }
}
