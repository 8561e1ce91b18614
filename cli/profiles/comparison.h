/* How a count changed between two profiles, and whether sampling alone could explain it. */
#pragma once

#include "cli/profiles/ranking.h"

struct comparison {
    double before_scale; /* makes a count of BEFORE comparable with one of AFTER */
    double count_per_sample[SIDE_COUNT];
    uint64_t totals[SIDE_COUNT];
};

/* In percent of BEFORE's scaled total, or of AFTER's if that is 0. */
struct change {
    double before;
    double after;
    double growth;
    bool is_noise;
};

struct change comparison_change(const struct comparison *comparison,
                                const uint64_t counts[SIDE_COUNT]);

/* Puts the largest changes first. */
void comparison_sort(const struct comparison *comparison, struct group_table *table);
void comparison_print(const struct comparison *comparison, const struct group_table *table,
                      const struct grouping *grouping, size_t limit);
/* An array of the rows, and an object for one change. */
void comparison_print_json(const struct comparison *comparison, const struct group_table *table,
                           size_t limit);
void comparison_print_json_change(const struct comparison *comparison,
                                  const uint64_t counts[SIDE_COUNT]);

/* Reports what grew by more than `percent`, beyond noise, and returns whether nothing did. */
bool comparison_passes(const struct comparison *comparison, const struct group_table *table,
                       double percent);
