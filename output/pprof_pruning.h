/* A pprof file's `drop_frames` and `keep_frames`, with which a profiler hides its own frames and an
 * allocator's. Not signal-safe. */
#pragma once

#include "output/profile.h"

#include <regex.h>

/* Zero-initialised prunes nothing. */
struct pruning {
    regex_t patterns[2]; /* drop, and then keep */
    size_t pattern_count;
    struct buffer verdicts; /* a byte for each frame id */
    struct buffer name;
};

/* `keep` may be empty. Returns 0, ENOMEM, or EINVAL for a pattern that POSIX's syntax cannot
 * express or that might take long to compile; nothing is then pruned. */
int pruning_compile(struct pruning *pruning, const char *drop, const char *keep);
void pruning_free(struct pruning *pruning);

/* How many frames go from the leaf end of `stack`, which is leaf first. SIZE_MAX without memory. */
size_t pruning_count(struct pruning *pruning, const struct profile *profile, const uint32_t *stack,
                     size_t depth);
