/* Puts stacks into one window's stack table, named as its session's options ask. Short of memory,
 * it first stops telling lines and kinds apart. Then a new stack is cut where it leaves the known
 * ones, and ends in `[incomplete:memlimit]`. For the drain thread. */
#pragma once

#include "agent/profile/frame_table.h"

struct stack_table;

struct placed_stack {
    uint32_t node;   /* PROFILE_ROOT if it has no frames */
    uint8_t matches; /* enum filter_match */
    bool is_cut;
};

/* In bytes; 0 is no limit. */
struct stack_limits {
    /* The sizes up to which the tree takes lines and kinds, and new stacks. */
    size_t detail, new_stacks;
    /* What the nodes that mark cuts may add to that, and what labels may take of it. */
    size_t cuts, labels;
};

/* Both arguments must outlive it. NULL if out of memory. */
struct stack_table *stack_table_new(const struct options *options, struct profile *tree);
void stack_table_free(struct stack_table *table);
/* Without the tree's. */
size_t stack_table_memory(const struct stack_table *table);
void stack_table_limit_memory(struct stack_table *table, struct stack_limits limits);
/* Whether it has had to leave out lines and kinds. */
bool stack_table_is_coarse(const struct stack_table *table);

struct placed_stack stack_table_add(struct stack_table *table,
                                    const struct observation *observation);
struct placed_stack stack_table_add_labels(struct stack_table *table,
                                           const struct observation *observation);
/* A stack of this tree, with the class at the leaf of another, if that has one. Returns its node.
 */
uint32_t stack_table_add_class_of(struct stack_table *table, uint32_t node, uint32_t other);
/* For a stack of another tree. Returns its node. */
uint32_t stack_table_copy(struct stack_table *table, const struct profile *source, uint32_t node);
