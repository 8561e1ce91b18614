/* Finds leaks: the stacks that grow steadily across a process's snapshots.
 *
 * What is live goes up and down with the collector, so a series is judged by its floors. It is cut
 * into quarters, and is steady if the least of each lies above that of the one before. A cache that
 * fills and then stays full fails that, and so does garbage that comes and goes. */
#pragma once

#include "cli/profiles/query/part.h"

struct growth;

struct growing_stack {
    uint32_t node;
    uint64_t
        first; /* in the first and the last snapshots, summed over the processes where it grew */
    uint64_t last;
    double per_hour;
};

struct growth_report {
    const struct profile *stacks;
    const struct growing_stack *growing; /* the fastest first */
    size_t count;
    size_t snapshots; /* of the process that has the most */
};

enum {
    GROWTH_FEWEST_SNAPSHOTS = 3
};

/* NULL without memory. */
struct growth *growth_create(void);
void growth_destroy(struct growth *growth);

/* Keeps a few dozen snapshots of each process, evenly spread. Both are false without memory. */
bool growth_add(struct growth *growth, const struct part *snapshot);
/* The report lives as long as `growth`. */
bool growth_finish(struct growth *growth, struct growth_report *report);
