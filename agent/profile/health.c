#include "agent/profile/health.h"

#include <inttypes.h>
#include <stdio.h>

void health_add(struct health *sum, const struct health *part) {
    sum->samples += part->samples;
    sum->dropped += part->dropped;
    sum->shortened += part->shortened;
    sum->incomplete += part->incomplete;
    for (size_t i = 0; i < WALK_END_COUNT; i++)
        sum->incomplete_by_reason[i] += part->incomplete_by_reason[i];
    sum->threads_without_timer = larger(sum->threads_without_timer, part->threads_without_timer);
    sum->own_cpu_time += part->own_cpu_time;
}

void health_describe_count(struct metadata *metadata, const char *key, uint64_t count) {
    char value[24];
    (void)snprintf(value, sizeof value, "%" PRIu64, count);
    metadata_set(metadata, key, value);
}

void health_describe(const struct health *health, struct metadata *metadata) {
    metadata->samples = (int64_t)health->samples;
    metadata->dropped = (int64_t)health->dropped;
    metadata->shortened = (int64_t)health->shortened;
    metadata->incomplete = (int64_t)health->incomplete;
    metadata->threads_without_timer = (int64_t)health->threads_without_timer;
    metadata->profiler_cpu = health->own_cpu_time;
    for (enum walk_end reason = 0; reason < WALK_END_COUNT; reason++) {
        if (health->incomplete_by_reason[reason] == 0)
            continue;
        char key[64];
        (void)snprintf(key, sizeof key, "incomplete.%s", walk_end_name(reason));
        health_describe_count(metadata, key, health->incomplete_by_reason[reason]);
    }
}
