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

void tally_clear(struct tally *tally) {
    tally->count = 0;
    tally->total = 0;
}

void tally_free(struct tally *tally) {
    free(tally->counts);
}
