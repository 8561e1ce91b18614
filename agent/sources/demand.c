#include "agent/sources/demand.h"

static int64_t finer(int64_t so_far, int64_t interval) {
    return so_far && so_far < interval ? so_far : interval;
}

void demand_add(struct demand *demand, const struct options *options) {
    if (options->cpu)
        demand->cpu_interval = finer(demand->cpu_interval, options->interval);
    if (options->wall)
        demand->wall_interval = finer(demand->wall_interval, options->wall_interval);
    if (options->alloc && (!demand->alloc || options->alloc_interval < demand->alloc_interval))
        demand->alloc_interval = options->alloc_interval;
    if (options->lock && (!demand->lock || options->lock_threshold < demand->lock_threshold))
        demand->lock_threshold = options->lock_threshold;
    demand->alloc |= options->alloc;
    demand->live |= options->live;
    demand->lock |= options->lock;
    demand->depth = (uint32_t)larger(demand->depth, options->depth);
    demand->lines |= options->naming.lines;
    demand->thread_names |= options->threads;
    demand->strict |= options->strict;
    if (!demand->signal)
        demand->signal = options->signal;
}
