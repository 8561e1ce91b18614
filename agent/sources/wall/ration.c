#include "agent/sources/wall/ration.h"

#include "support/hash.h"

/* In turns, so that what one need leaves goes to the others. A wait that lasts is worth more, as
 * one signal serves for all of it. */
static void share_out(const size_t *wanted, size_t signals, size_t *granted) {
    static const size_t per_turn[NEED_COUNT] = {
        [NEED_BUSY] = 2, [NEED_LABELLED] = 6, [NEED_LASTING] = 3, [NEED_PASSING] = 2};
    for (enum need need = 0; need < NEED_COUNT; need++) {
        granted[need] = wanted[need] > 0;
        signals -= smaller(signals, granted[need]);
    }
    for (size_t before = 0; signals != before;) {
        before = signals;
        for (enum need need = 0; need < NEED_COUNT; need++) {
            size_t more = smaller(smaller(per_turn[need], signals), wanted[need] - granted[need]);
            granted[need] += more;
            signals -= more;
        }
    }
}

/* The candidates of one need form as many groups as there are signals for them. In each, one is
 * drawn by weight and stands for all. Letting the others wait their turn with the time that they
 * are owed would be simpler, but would miss whatever a thread does first when it wakes. */
void ration_signals(struct candidate *candidates, size_t count, size_t signals, uint64_t *random) {
    size_t wanted[NEED_COUNT] = {0}, granted[NEED_COUNT], progress[NEED_COUNT] = {0};
    struct candidate *drawn[NEED_COUNT] = {0};
    for (size_t i = 0; i < count; i++)
        wanted[candidates[i].need]++;
    share_out(wanted, signals, granted);

    for (struct candidate *next = candidates; next < candidates + count; next++) {
        enum need need = next->need;
        struct candidate *winner = next;
        if (drawn[need]) {
            int64_t sum = drawn[need]->weight + next->weight;
            if (hash_draw(random) % (uint64_t)sum >= (uint64_t)next->weight)
                winner = drawn[need];
            drawn[need]->weight = next->weight = 0;
            winner->weight = sum;
        }
        progress[need] += granted[need];
        drawn[need] = progress[need] >= wanted[need] ? NULL : winner;
        progress[need] %= wanted[need];
    }
}
