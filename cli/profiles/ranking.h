/* Self and total weights by group, for one query or for the two sides of a comparison. It takes a
 * part at a time and builds no tree, so its size follows the names and not the stacks. */
#pragma once

#include "cli/profiles/groups.h"
#include "cli/profiles/query/part.h"

enum side {
    BEFORE,
    AFTER,
    SIDE_COUNT
};

struct group {
    const char *name;
    uint64_t self[SIDE_COUNT];
    uint64_t total[SIDE_COUNT]; /* a stack counts once, however often it recurses */
};

/* Counts only the frames next to those that match. */
struct neighbours {
    const char *glob; /* NULL to count all frames */
    bool are_callers;
};

struct ranking;

/* NULL without memory. */
struct ranking *ranking_create(struct grouping grouping, struct neighbours neighbours);
void ranking_destroy(struct ranking *ranking);

/* False without memory. */
bool ranking_add(struct ranking *ranking, enum side side, const struct part *part);
void ranking_scale(struct ranking *ranking, enum side side, uint64_t factor);

/* Has only groups with a weight. The caller may reorder them. */
struct group_table {
    struct group *groups;
    size_t count;
    struct group matched; /* the frames whose neighbours were counted; it has no name */
};

/* Ends the adding. The table lives as long as the ranking. */
struct group_table ranking_finish(struct ranking *ranking);
