/* How many requests each name had, and how long they took, whether or not they were sampled. */
#pragma once

#include "cli/profiles/query/part.h"
#include "cli/profiles/query/selection.h"

enum {
    SLOWEST_KEPT = 5
};

/* Fractions come of windows that were cut. */
struct bucket_sum {
    double count, duration;
};

struct name_census {
    struct bucket_sum *buckets; /* by duration_bucket() */
    size_t bucket_count;
    struct bucket_sum all;
    struct log_request slowest[SLOWEST_KEPT]; /* of those with samples, the slowest first */
    size_t slowest_count;
};

/* Zero-initialised but for `texts`, a profile that the caller owns. */
struct census {
    struct profile *texts;
    struct name_census *names; /* by text; most texts have no request */
    size_t name_count;
    struct time_range covered;
    bool is_estimate; /* a window was cut, and its histogram has no times */
};

/* Counts the requests that the selection keeps and that end in its range. False without memory. */
bool census_add(struct census *census, const struct part *part, const struct selection *selection);
void census_free(struct census *census);

/* The census's id for a text of the part. PROFILE_NONE without memory. */
uint32_t census_text(struct census *census, const struct part *part, uint32_t text);
bool request_ends_in_range(const struct part *part, const struct log_request *request);

/* The duration that `share` of the requests did not exceed, to within a bucket. */
int64_t census_percentile(const struct name_census *name, double share);
int64_t census_maximum(const struct name_census *name);
