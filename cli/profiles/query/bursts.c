#include "cli/profiles/query/bursts.h"

#include <math.h>
#include <stdlib.h>

/* On a crowded machine a thread that never waits still gets only a share of a processor. So a burst
 * is a thread going at several times its usual rate in the window, within these bounds. */
#define TIMES_USUAL_RATE 4
#define LEAST_RATE 0.04
#define AMPLE_RATE 0.25

struct tick {
    uint32_t thread;
    uint32_t row; /* of the part */
    int64_t time;
    double cpu_time;
};

static int compare_ticks(const void *first, const void *second) {
    const struct tick *a = first, *b = second;
    int order = (a->thread > b->thread) - (a->thread < b->thread);
    return order ? order : (a->time > b->time) - (a->time < b->time);
}

/* Whether the tick's CPU time, used between the two times, keeps up the rate. */
static bool keeps_up(double rate, int64_t time, int64_t later_time, const struct tick *tick) {
    return ((double)later_time - (double)time) * rate <= tick->cpu_time;
}

/* The log's own weights count, as a burst is judged whole even if the time range cuts it. */
static void list_ticks(const struct part *part, struct tick *ticks) {
    const struct metadata *event = &part->event->metadata;
    double unit = event->unit == UNIT_INTERVALS ? (double)event->interval : 1;
    uint32_t count = 0;
    for (size_t i = 0; i < part->tables.row_count; i++) {
        const struct sample_row *row = &part->tables.rows[i];
        if (!part->events[row->event].is_taken)
            continue;
        ticks[count] = (struct tick){row->thread, count, row->time, (double)row->weight * unit};
        count++;
    }
    qsort(ticks, count, sizeof *ticks, compare_ticks);
}

static void judge_thread(struct part *part, const struct tick *ticks, const struct tick *end,
                         int64_t least) {
    double usual_rate = 0;
    for (const struct tick *tick = ticks; tick < end; tick++)
        usual_rate += tick->cpu_time / (double)later(part->window.end - part->window.start, 1);
    double rate = fmax(LEAST_RATE, fmin(AMPLE_RATE, TIMES_USUAL_RATE * usual_rate));
    for (const struct tick *first = ticks, *last; first < end; first = last + 1) {
        double cpu_time = first->cpu_time;
        for (last = first; last + 1 < end && keeps_up(rate, last->time, last[1].time, last + 1);)
            cpu_time += (++last)->cpu_time;
        /* Of a burst that two windows share, one has at least half. */
        bool is_at_edge = keeps_up(rate, part->window.start, first->time, first) ||
                          keeps_up(rate, last->time, part->window.end, last);
        if (first->thread == 0 || cpu_time * (is_at_edge ? 2 : 1) < (double)least)
            for (const struct tick *tick = first; tick <= last; tick++)
                part->rows[tick->row].weight = 0;
    }
}

bool bursts_keep(struct part *part, int64_t least) {
    struct tick *ticks = calloc(part->row_count + 1, sizeof *ticks);
    if (!ticks)
        return false;
    list_ticks(part, ticks);
    for (size_t first = 0, end = 0; first < part->row_count; first = end) {
        while (end < part->row_count && ticks[end].thread == ticks[first].thread)
            end++;
        judge_thread(part, ticks + first, ticks + end, least);
    }
    free(ticks);
    return true;
}
