/* What --from, --to and --last select. */
#pragma once

#include "cli/profiles/moment.h"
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

/* Windows are taken whole, but not for the sliver by which one may overrun its boundary. */
bool time_range_selects(struct time_range range, struct time_range window);

/* A `sum` of zeros is empty. */
void time_range_widen(struct time_range *sum, struct time_range part);
