/* The native half of Foreign.java. */
#include <stdint.h>

uint64_t foreign_work(int rounds) {
    uint64_t value = 1;
    for (int i = 0; i < rounds; i++)
        value = (value ^ (value >> 13)) * 6364136223846793005U + i;
    return value;
}

uint64_t foreign_outer(uint64_t (*callback)(int), int rounds) {
    return callback(rounds) + 1;
}
