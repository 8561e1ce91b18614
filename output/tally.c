#include "output/tally.h"

#include <stdlib.h>

enum {
    SMALL_TALLY = 4096
};

static bool sum_repeats(struct tally *tally) {
    uint32_t *places = calloc(profile_node_count(tally->profile), sizeof *places);
    if (!places)
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < tally->count; i++) {
        struct stack_count stack = tally->counts[i];
        if (places[stack.node]) {
            tally->counts[places[stack.node] - 1].count += stack.count;
        } else {
            tally->counts[kept++] = stack;
            places[stack.node] = (uint32_t)kept;
        }
    }
    tally->count = kept;
    free(places);
    return true;
}

static bool make_room(struct tally *tally) {
    if (tally->count >= SMALL_TALLY + 2 * (size_t)profile_node_count(tally->profile))
        return sum_repeats(tally);
    return array_reserve(&tally->counts, &tally->capacity, tally->count + 1, sizeof *tally->counts);
}

bool tally_add(struct tally *tally, uint32_t node, uint64_t count, struct error *error) {
    if (node == PROFILE_NONE || (tally->count == tally->capacity && !make_room(tally)))
        return fail(error, "out of memory");
    if (__builtin_add_overflow(tally->total, count, &tally->total))
        return fail(error, "the counts add up to more than 64 bits hold");
    if (count > 0)
        tally->counts[tally->count++] = (struct stack_count){node, count};
    return true;
}

bool tally_add_profile(struct tally *tally, const struct profile *source, struct error *error) {
    uint32_t node_count = profile_node_count(source);
    uint32_t *nodes = calloc((size_t)node_count + profile_frame_count(source), sizeof *nodes);
    if (!nodes)
        return fail(error, "out of memory");
    uint32_t *frames = nodes + node_count;
    for (uint32_t id = 0; id < profile_frame_count(source); id++)
        frames[id] = profile_intern_from(tally->profile, source, id);
    bool is_good = true;
    for (uint32_t id = PROFILE_OVERFLOW; is_good && id < node_count; id++) {
        const struct profile_node *node = &profile_nodes(source)[id];
        nodes[id] = tally_child(tally, nodes[node->parent], frames[node->frame]);
        is_good = tally_add(tally, nodes[id], node->count, error);
    }
    free(nodes);
    return is_good;
}

void tally_clear(struct tally *tally) {
    tally->count = 0;
    tally->total = 0;
}

void tally_free(struct tally *tally) {
    free(tally->counts);
}
