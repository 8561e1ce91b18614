/* Grows one profile's tree within a memory budget. When that is used up, a new stack is cut where
 * it leaves the known ones, and ends in `[incomplete:memlimit]`. */
#pragma once

#include "agent/profile/spelling.h"

enum {
    RECENT_PATHS = 8
};

struct path_step {
    uint32_t frame;
    uint32_t node;
};

struct path {
    struct path_step *steps;
    size_t depth;
    size_t capacity;
};

struct tree {
    struct profile *profile;
    size_t budget;
    uint32_t cut_frame;
    bool is_full;
    /* A thread's next stack mostly starts like its last one, which saves those lookups. */
    struct path recent[RECENT_PATHS];
};

/* False if out of memory. */
bool tree_open(struct tree *tree, size_t budget);

/* Frees all but the profile, which it returns. */
struct profile *tree_close(struct tree *tree);

/* The node on which the stack is to be counted. */
uint32_t tree_place(struct tree *tree, const struct spelled_stack *stack, pid_t tid);

/* The same, for a stack of another profile. */
uint32_t tree_place_from(struct tree *tree, const struct profile *source, uint32_t node);

bool tree_is_cut_at(const struct tree *tree, uint32_t node);
