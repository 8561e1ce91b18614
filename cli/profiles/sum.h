/* Sums a query's rows into one tree of spelled stacks, for the outputs that are such a tree. */
#pragma once

#include "cli/profiles/query/query.h"

struct sum {
    struct profile *profile; /* its metadata is for the caller to set from the totals */
    bool labels_spans;       /* for pprof; the query must want requests */
};

/* False without memory; free the sum all the same. */
bool sum_init(struct sum *sum);
void sum_free(struct sum *sum);

/* A query_visitor's `visit` and `scale`. */
bool sum_add(void *sum, struct part *part, struct error *error);
bool sum_scale(void *sum, uint64_t factor);
