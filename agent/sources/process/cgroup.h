/* How long the kernel has held a cgroup back for using up its CPU quota, in cgroups v1 and v2. Not
 * signal-safe. */
#pragma once

#include "support/common.h"

#include <limits.h>

struct cgroup {
    char statistics[PATH_MAX]; /* the file that tells; empty if none does */
};

/* `process` is a folder such as /proc/self. */
void cgroup_find(struct cgroup *cgroup, const char *process);

/* Nanoseconds so far, summed over the processors; -1 if unknown. */
int64_t cgroup_throttled_time(const struct cgroup *cgroup);
