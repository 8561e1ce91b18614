#include "agent/profile/tree.h"

#include <stdlib.h>

bool tree_open(struct tree *tree, size_t budget) {
    *tree = (struct tree){.profile = profile_create(), .budget = budget};
    if (!tree->profile)
        return false;
    tree->cut_frame = profile_intern_name(tree->profile, "[incomplete:memlimit]");
    profile_child(tree->profile, PROFILE_ROOT, tree->cut_frame);
    /* The last third is kept for the nodes that mark the cuts. */
    profile_limit_memory(tree->profile, budget / 3 * 2);
    return true;
}

struct profile *tree_close(struct tree *tree) {
    struct profile *profile = tree->profile;
    for (size_t i = 0; i < RECENT_PATHS; i++)
        free(tree->recent[i].steps);
    *tree = (struct tree){0};
    return profile;
}

/* PROFILE_NONE if there is no room. */
static uint32_t step_down(struct tree *tree, uint32_t parent, uint32_t frame) {
    if (frame == PROFILE_NONE)
        return PROFILE_NONE;
    if (UNLIKELY(tree->is_full))
        return profile_find_child(tree->profile, parent, frame);
    uint32_t node = profile_child(tree->profile, parent, frame);
    tree->is_full = node == PROFILE_OVERFLOW;
    return tree->is_full ? PROFILE_NONE : node;
}

static uint32_t cut_below(struct tree *tree, uint32_t parent) {
    profile_limit_memory(tree->profile, tree->budget);
    uint32_t node = profile_child(tree->profile, parent, tree->cut_frame);
    profile_limit_memory(tree->profile, tree->budget / 3 * 2);
    while (node == PROFILE_OVERFLOW && parent != PROFILE_ROOT) {
        parent = profile_nodes(tree->profile)[parent].parent;
        uint32_t earlier_cut = profile_find_child(tree->profile, parent, tree->cut_frame);
        if (earlier_cut != PROFILE_NONE)
            node = earlier_cut;
    }
    return node;
}

uint32_t tree_place(struct tree *tree, const struct spelled_stack *stack, pid_t tid) {
    struct path *path = &tree->recent[(unsigned)tid % RECENT_PATHS];
    if (!array_reserve(&path->steps, &path->capacity, stack->depth, sizeof *path->steps))
        return cut_below(tree, PROFILE_ROOT);

    size_t depth = 0;
    size_t comparable = smaller(path->depth, stack->depth);
    while (depth < comparable && path->steps[depth].frame == stack->frames[depth])
        depth++;
    uint32_t node = depth ? path->steps[depth - 1].node : PROFILE_ROOT;
    for (; depth < stack->depth; depth++) {
        uint32_t child = step_down(tree, node, stack->frames[depth]);
        if (child == PROFILE_NONE)
            break;
        path->steps[depth] = (struct path_step){stack->frames[depth], child};
        node = child;
    }
    path->depth = depth;
    return depth == stack->depth ? node : cut_below(tree, node);
}

uint32_t tree_place_from(struct tree *tree, const struct profile *source, uint32_t node) {
    const struct profile_node *nodes = profile_nodes(source);
    size_t depth = 0;
    for (uint32_t at = node; at != PROFILE_ROOT; at = nodes[at].parent)
        depth++;
    uint32_t *frames = depth ? calloc(depth, sizeof *frames) : NULL;
    if (!frames)
        return cut_below(tree, PROFILE_ROOT);
    for (size_t i = depth; i > 0; i--, node = nodes[node].parent)
        frames[i - 1] = profile_intern_from(tree->profile, source, nodes[node].frame);
    uint32_t placed = tree_place(tree, &(struct spelled_stack){frames, depth}, 0);
    free(frames);
    return placed;
}

bool tree_is_cut_at(const struct tree *tree, uint32_t node) {
    return node == PROFILE_OVERFLOW || profile_nodes(tree->profile)[node].frame == tree->cut_frame;
}
