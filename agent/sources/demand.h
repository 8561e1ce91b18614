/* What the running sessions need between them: of each setting, the finest. */
#pragma once

#include "agent/options/options.h"

/* Zero-initialised asks for nothing. */
struct demand {
    int64_t cpu_interval; /* 0 if off */
    int64_t wall_interval;
    bool alloc, live, lock;
    uint64_t alloc_interval;
    int64_t lock_threshold;
    uint32_t depth;
    bool lines;
    bool thread_names;
    int signal;
    bool strict;
};

void demand_add(struct demand *demand, const struct options *options);
