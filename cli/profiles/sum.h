/* The sum of profiles of one event, in one unit. */
#pragma once

#include "cli/profiles/filter.h"
#include "output/html/html.h"
#include "output/reader.h"

struct sum {
    struct profile *profile;
    struct html_timeline *timeline; /* NULL if not wanted */
    struct filter filter;
    bool wants_time;   /* --total */
    bool trusts_plain; /* the user named the event, so counts without metadata are of it */

    size_t parts;
    size_t timed_parts;
    char event[32];
    enum count_unit unit; /* of the parts that state one */
    int64_t interval;
    bool has_mixed_intervals;
    char plain_name[256]; /* of the first input without a unit; empty if none */
    uint64_t unfiltered_total;
    double variance; /* of `unfiltered_total`, from sampling */
};

bool sum_init(struct sum *sum, const struct arguments *arguments, bool wants_timeline);
void sum_free(struct sum *sum);
/* Forgets all parts. False without memory. */
bool sum_restart(struct sum *sum);

/* The part's nodes are those of `sum->profile`. After a failure the sum is of no use. */
bool sum_add(struct sum *sum, const struct profile_part *part, const char *name,
             struct error *error);
/* Turns intervals into nanoseconds; does nothing to other units. */
bool sum_convert_to_time(struct sum *sum, struct error *error);

/* What one sample adds to a count, on average. */
double sum_count_per_sample(const struct sum *sum);
