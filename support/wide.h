/* The one use of numbers wider than 64 bits, which 32-bit compilers lack. Signal-safe. */
#pragma once

#include <stdint.h>

struct wide {
    uint64_t high, low;
};

static inline struct wide wide_product(uint64_t a, uint64_t b) {
#ifdef __SIZEOF_INT128__
    unsigned __int128 product = (unsigned __int128)a * b;
    return (struct wide){(uint64_t)(product >> 64), (uint64_t)product};
#else
    uint64_t a_low = (uint32_t)a, b_low = (uint32_t)b;
    uint64_t first = (a >> 32) * b_low + (a_low * b_low >> 32);
    uint64_t second = a_low * (b >> 32) + (uint32_t)first;
    return (struct wide){(a >> 32) * (b >> 32) + (first >> 32) + (second >> 32), a * b};
#endif
}

/* a * b / divisor, rounded to the nearest; UINT64_MAX if it is more than that. */
static inline uint64_t scale_rounded(uint64_t a, uint64_t b, uint64_t divisor) {
    struct wide number = wide_product(a, b);
    number.high += __builtin_add_overflow(number.low, divisor / 2, &number.low);
    if (number.high >= divisor)
        return UINT64_MAX;
#ifdef __SIZEOF_INT128__
    return (uint64_t)(((unsigned __int128)number.high << 64 | number.low) / divisor);
#else
    /* Long division: the remainder stays in `high`, and the quotient moves into `low`. */
    for (int bit = 0; bit < 64; bit++) {
        uint64_t carry = number.high >> 63;
        number = (struct wide){number.high << 1 | number.low >> 63, number.low << 1};
        if (carry || number.high >= divisor)
            number = (struct wide){number.high - divisor, number.low | 1};
    }
    return number.low;
#endif
}
