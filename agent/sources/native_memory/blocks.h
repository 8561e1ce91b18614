/* The sampled blocks that are not yet freed. All but the last three functions run inside other
 * people's malloc and free: they take no lock, allocate nothing and leave errno alone. */
#pragma once

#include "agent/capture/sample.h"

#include <stdatomic.h>

enum {
    BLOCK_FILTER_BITS = 16
};

/* How many listed addresses have each hash. Only sampled blocks write to it. */
__attribute__((visibility("hidden"))) extern atomic_uchar block_filter[1 << BLOCK_FILTER_BITS];

static inline uint64_t address_hash(const void *address) {
    return (uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15);
}

static inline bool block_may_be_listed(const void *address) {
    return atomic_load_explicit(&block_filter[address_hash(address) >> (64 - BLOCK_FILTER_BITS)],
                                memory_order_relaxed);
}

/* A block of `size` bytes whose sample has `weight`. Zeros if it is not to be followed: a table
 * that is filling up takes ever fewer, each of which stands for more. `chance` is in [0, 1). */
struct subject block_begin(size_t size, uint64_t weight, uint64_t interval, double chance);
void block_end(uint32_t number);
/* Ends it if nothing is left. For one thread at a time. */
void block_shrink(uint32_t number, size_t by);
void block_lose_stack(uint32_t number);
bool block_is_followed(struct subject subject);

/* Lets the block be found by its address, or else ends it. */
void block_list(uint32_t number, const void *address);
/* Takes the block at that address off the list, and returns its number; or 0. */
uint32_t block_unlist(const void *address);
/* Ends the block at that address, if there is one. */
void block_forget(const void *address);
void blocks_forget_listed(void);

void blocks_fit_budget(void);
/* For the drain thread: tells the windows what each block stands for now. */
void blocks_weigh(unsigned event);
size_t blocks_memory(void);
