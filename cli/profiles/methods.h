/* Self and total counts by method, for one profile or for the two sides of a comparison. A method
 * is a frame's name without its line and its annotation. */
#pragma once

#include "output/profile.h"

enum side {
    BEFORE,
    AFTER,
    SIDE_COUNT
};

struct method {
    const char *name;
    uint64_t self[SIDE_COUNT];
    uint64_t total[SIDE_COUNT]; /* a stack counts once, however often it recurses */
};

/* Has only methods with a count. The caller may reorder them. */
struct method_table {
    struct method *methods;
    size_t count;
    struct profile *names;
};

/* `before` may be NULL. False without memory; free the table all the same. */
bool method_table_build(struct method_table *table, const struct profile *before,
                        const struct profile *after);
void method_table_free(struct method_table *table);

/* A copy without what differs between two runs of one program: lines, annotations, thread ids, and
 * the counters and addresses in generated names. NULL without memory. */
struct profile *profile_comparable_copy(const struct profile *source);
