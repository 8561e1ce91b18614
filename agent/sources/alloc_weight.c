/* HotSpot draws the distance to a thread's next sample, and checks it whenever an allocation leaves
 * the fast path. Before JDK 25 it miscounts the bytes in the thread's buffer (TLAB) when it does:
 *
 * - For an object that goes outside the buffer, it forgets what the buffer has given out since the
 *   last check. Such objects, the larger ones, are sampled too rarely.
 * - For the first object of a new buffer, it counts the old buffer's unused end, once more for each
 *   object that went outside, and all of it if a collection took the buffer away. Whichever object
 *   comes first is sampled too often.
 *
 * The other samples are sound. The thread's exact count of bytes tells what those two kinds must
 * add up to, and each gets a part of that within the limits that hold for it. */
#include "agent/sources/alloc_weight.h"

#include <math.h>

enum {
    /* Chance alone makes the weights drift from the exact count, so a balance fades over this many
     * samples. */
    BALANCE_MEMORY = 4096,
    /* In intervals: a balance that the objects outside the buffer have evidently not taken. */
    LARGE_BALANCE = 16,
};

double alloc_weight(double size, double interval) {
    return interval > 0 && size > 0 ? size / -expm1(-size / interval) : size;
}

/* The chance of no sample within `distance` of the last one, where the JVM has taken `overshoot`
 * off any draw that was longer than that. Both are in intervals. */
static double chance_of_none(double distance, double overshoot) {
    return exp(-distance - overshoot) + fmax(exp(-distance) - exp(-overshoot), 0);
}

static double weight_after_overshoot(double size, double gap, double overshoot, double interval) {
    double start = fmin(gap, overshoot) / interval;
    return size / (1 - chance_of_none(start + size / interval, overshoot / interval) /
                           chance_of_none(start, overshoot / interval));
}

/* At worst the JVM has forgotten all since the last sample, and a second point must hit the object.
 */
static double most_weight_outside(double size, double interval) {
    double x = size / interval;
    return size / (-expm1(-x) - x * exp(-x));
}

/* Each buffer has one first object, which cannot stand for more than its share of the buffers. */
static double weight_of_first(struct alloc_history *history, const struct allocation *allocation,
                              double usual) {
    double share = (double)allocation->size / (double)allocation->buffer_size;
    double weight = fmin(usual, fmax((double)allocation->size, history->buffer_bytes * share));
    history->buffer_bytes = fmax(history->buffer_bytes - weight / share, 0);
    return weight;
}

double alloc_weight_corrected(struct alloc_history *history, const struct allocation *allocation,
                              double interval, bool carries_overshoot) {
    double size = (double)allocation->size;
    double weight = alloc_weight(size, interval);
    /* A thread that attaches again starts a new count. */
    if (allocation->thread_total < history->total)
        *history = (struct alloc_history){.epoch = history->epoch};
    double since = (double)(allocation->thread_total - history->total);
    double gap = fmax(since - size, 0);
    bool is_inside = allocation->offset >= 0;
    /* A change of buffers on the way uses up the stretch in which the overshoot matters. */
    if (carries_overshoot && history->overshoot < LARGE_BALANCE * interval &&
        (allocation->offset <= 0 || gap <= (double)allocation->offset))
        weight = weight_after_overshoot(size, gap, history->overshoot, interval);
    history->overshoot = allocation->offset > 0 ? size : size / 2;

    /* What came before a thread's first sample may be from before the session. */
    history->buffer_bytes += history->total ? since : fmin(since, weight);
    history->balance += (history->total ? since : weight) - history->balance / BALANCE_MEMORY;
    history->total = allocation->thread_total;

    if (allocation->offset == 0) {
        double limited = weight_of_first(history, allocation, weight);
        weight = history->balance > LARGE_BALANCE * interval ? weight : limited;
    } else if (!is_inside && allocation->buffer_size > 0) {
        weight = fmin(fmax(history->balance, weight), most_weight_outside(size, interval));
    }
    history->balance -= weight;
    return weight;
}
