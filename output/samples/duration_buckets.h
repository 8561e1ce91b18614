/* The buckets of a histogram of durations. Each is at most 1/32 of its lower bound wide. Files
 * store their numbers. */
#pragma once

#include <stdint.h>

enum {
    DURATION_BUCKET_BITS = 5
};

/* Like a floating-point number: an exponent, and the bits that follow the leading one. */
static inline uint32_t duration_bucket(int64_t duration) {
    if (duration < 1 << DURATION_BUCKET_BITS)
        return duration > 0 ? (uint32_t)duration : 0;
    int shift = 63 - __builtin_clzll((uint64_t)duration) - DURATION_BUCKET_BITS;
    return (uint32_t)((shift << DURATION_BUCKET_BITS) + (duration >> shift));
}

static inline int64_t duration_bucket_start(uint32_t bucket) {
    if (bucket < 1 << DURATION_BUCKET_BITS)
        return bucket;
    if (bucket > duration_bucket(INT64_MAX))
        return INT64_MAX;
    uint32_t shift = (bucket >> DURATION_BUCKET_BITS) - 1;
    return (int64_t)(bucket - (shift << DURATION_BUCKET_BITS)) << shift;
}
