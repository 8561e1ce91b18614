#include "agent/sources/native_memory/blocks.h"

#include "agent/base/budget.h"
#include "agent/base/notices.h"
#include "agent/profile/window.h"

enum {
    NUMBER_BITS = 16,
    BLOCK_LIMIT = (1 << NUMBER_BITS) - 1,
    BUCKET_BITS = 13,
    BUCKET_SIZE = CACHE_LINE / sizeof(uint32_t),
};

struct block {
    atomic_uint generation; /* odd while a block is followed */
    atomic_bool has_stack;
    const void *_Atomic address;
    atomic_size_t size;
    _Atomic double scale; /* the bytes that each of its own stands for */
};

_Alignas(CACHE_LINE) atomic_uchar block_filter[1 << BLOCK_FILTER_BITS];
/* An entry is a block's number, below more bits of its address's hash; or 0. */
static _Alignas(CACHE_LINE) atomic_uint buckets[1 << BUCKET_BITS][BUCKET_SIZE];
static struct block blocks[BLOCK_LIMIT + 1];
static atomic_uint links[BLOCK_LIMIT + 1];

static struct {
    _Alignas(CACHE_LINE) struct index_pool pool;
    atomic_uint count;
    atomic_size_t capacity;
    atomic_bool was_crowded;
} table = {.pool = {.links = links, .limit = BLOCK_LIMIT}};

/* A large block is the last to be left to chance. */
static double share_to_follow(uint64_t weight, uint64_t interval) {
    double room = 2 * (1 - (double)table.count / (double)table.capacity);
    if (room >= 1)
        return 1;
    table.was_crowded = true;
    double share = room > 0 ? room * room * room * room * (double)weight / (double)interval : 0;
    return share < 1 ? share : 1;
}

struct subject block_begin(size_t size, uint64_t weight, uint64_t interval, double chance) {
    double share = share_to_follow(weight, interval);
    uint32_t number = chance < share ? index_pool_take(&table.pool) : 0;
    if (!number)
        return (struct subject){0};
    table.count++;
    struct block *block = &blocks[number];
    block->size = size;
    block->scale = (double)weight / (double)size / share;
    block->has_stack = true;
    return (struct subject){number, ++block->generation};
}

void block_end(uint32_t number) {
    if (!number)
        return;
    blocks[number].generation++;
    table.count--;
    index_pool_return(&table.pool, number);
}

void block_shrink(uint32_t number, size_t by) {
    if (number && atomic_fetch_sub(&blocks[number].size, by) == by)
        block_end(number);
}

void block_lose_stack(uint32_t number) {
    blocks[number].has_stack = false;
}

bool block_is_followed(struct subject subject) {
    return subject.number && blocks[subject.number].generation == subject.generation;
}

static atomic_uint *bucket_of(const void *address) {
    return buckets[address_hash(address) >> (64 - BUCKET_BITS)];
}

static atomic_uchar *filter_of(const void *address) {
    return &block_filter[address_hash(address) >> (64 - BLOCK_FILTER_BITS)];
}

static uint32_t check_of(const void *address) {
    return (uint32_t)(address_hash(address) >> 32) << NUMBER_BITS;
}

void block_list(uint32_t number, const void *address) {
    if (!number)
        return;
    blocks[number].address = address;
    atomic_uint *bucket = bucket_of(address);
    for (size_t i = 0; i < BUCKET_SIZE; i++) {
        unsigned vacant = 0;
        if (!bucket[i] &&
            atomic_compare_exchange_strong(&bucket[i], &vacant, check_of(address) | number)) {
            ++*filter_of(address);
            return;
        }
    }
    table.was_crowded = true;
    block_end(number);
}

uint32_t block_unlist(const void *address) {
    atomic_uint *bucket = bucket_of(address);
    for (size_t i = 0; i < BUCKET_SIZE; i++) {
        unsigned entry = bucket[i];
        uint32_t number = entry ^ check_of(address);
        if (entry && number <= BLOCK_LIMIT && blocks[number].address == address &&
            atomic_compare_exchange_strong(&bucket[i], &entry, 0)) {
            --*filter_of(address);
            return number;
        }
    }
    return 0;
}

void block_forget(const void *address) {
    block_end(block_unlist(address));
}

void blocks_forget_listed(void) {
    for (uint32_t number = table.pool.highest; number > 0; number--)
        block_forget(blocks[number].address);
}

void blocks_fit_budget(void) {
    size_t room = budget_most() - smaller(budget_most() / 2, sizeof buckets);
    size_t fitting = room / (sizeof *blocks + sizeof *links + OPEN_ROW_COST);
    /* It does not shrink under the blocks that it has. */
    table.capacity = larger(smaller(fitting, BLOCK_LIMIT), table.count ? table.capacity : 0);
}

void blocks_weigh(unsigned event) {
    for (uint32_t number = table.pool.highest; number > 0; number--) {
        const struct block *block = &blocks[number];
        struct subject subject = {number, block->generation};
        uint64_t bytes = (uint64_t)((double)block->size * block->scale + 0.5);
        if (subject.generation % 2 && block_is_followed(subject))
            windows_weigh(event, block->has_stack ? subject : (struct subject){0}, bytes);
        else
            windows_end(event, subject);
    }
    if (atomic_exchange(&table.was_crowded, false)) {
        notice_raise("nativelive_crowded", LOG_LEVEL_INFO,
                     "nativelive follows fewer of the new blocks, each of which stands for more; "
                     "raise nativemem's size, or memlimit");
        notice_withdraw("nativelive_crowded");
    }
}

size_t blocks_memory(void) {
    size_t highest = table.pool.highest;
    return highest * (sizeof *blocks + sizeof *links) +
           (highest ? sizeof buckets + sizeof block_filter : 0);
}
