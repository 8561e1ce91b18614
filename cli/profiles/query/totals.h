/* What a query's parts add up to, beside their stacks: the unit that they share, their metadata,
 * and what the processes did meanwhile. A plain value. */
#pragma once

#include "cli/profiles/query/part.h"
#include "cli/profiles/query/selection.h"

/* Nanoseconds, over the time for which there are readings. */
struct process_totals {
    int64_t cpu_time;
    int64_t sampled_cpu_time;
    int64_t throttled;
    /* Bytes: the most that any one process had, and the heap in the latest reading. */
    int64_t peak_resident, peak_heap, last_heap;
    int64_t last_heap_time;
    /* For snapshots: of every part, the reading at its end. */
    int64_t final_resident, final_heap;
};

struct totals {
    struct metadata metadata; /* its unit is that of the weights here */
    size_t parts;
    size_t timed_parts; /* those that say when they were recorded */
    uint64_t weight;
    uint64_t unfiltered;
    double variance; /* of `unfiltered`, from sampling */
    bool is_partial; /* some input was damaged or could not answer */
    bool is_filtered;
    bool is_snapshot;
    bool is_cut; /* within a second, at either end */
    struct process_totals process;

    char event[32];
    enum count_unit unit;   /* of the parts that state one */
    struct metadata stated; /* of the last part that says what it counts, in any terms */
    int64_t interval;
    bool has_mixed_intervals;
    char plain_name[256]; /* of the first input without a unit; empty if none */
};

/* Adds a part of one event, and brings its rows to the common unit. If that changes the unit, the
 * weights so far must be multiplied by `*factor`. After a failure the totals are of no use. */
bool totals_add(struct totals *totals, struct part *part, const struct selection *selection,
                uint64_t *factor, struct error *error);
/* Turns intervals into nanoseconds, with that factor; does nothing to other units. */
bool totals_convert_to_time(struct totals *totals, uint64_t *factor, struct error *error);

/* What one sample adds to a weight, on average. */
double totals_count_per_sample(const struct totals *totals);
