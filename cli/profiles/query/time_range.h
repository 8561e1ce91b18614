/* What --from, --to and --last select. */
#pragma once

#include "cli/profiles/query/moment.h"
#include "support/clock.h"
#include "support/error.h"

struct time_request {
    struct moment from;
    struct moment to;
    int64_t last; /* 0 if not given */
    int64_t now;
};

struct time_range {
    int64_t start;
    int64_t end;
};

bool time_request_is_given(const struct time_request *request);
/* Whether time_request_resolve() will look at what the data covers. */
bool time_request_needs_data(const struct time_request *request);

/* A time without a day falls on the last day on which `data` covers it, or else nearest to `data`,
 * which is zero if unknown. */
bool time_request_resolve(const struct time_request *request, struct time_range data,
                          struct time_range *range, struct error *error);

/* A window without times is taken whole, but not for the sliver by which it may overrun its
 * boundary. */
bool time_range_selects(struct time_range range, struct time_range window);
/* Whether no more than such a sliver of the window lies outside the range. */
bool time_range_holds(struct time_range range, struct time_range window);

/* Its end is not above its start if they do not overlap. */
struct time_range time_range_overlap(struct time_range a, struct time_range b);

/* The share of `amount`, spread evenly over `whole`, that lies in the range. The shares of ranges
 * that adjoin add up exactly. `whole` is not empty. */
uint64_t time_range_share(struct time_range range, struct time_range whole, uint64_t amount);

/* A `sum` of zeros is empty. */
void time_range_widen(struct time_range *sum, struct time_range part);
