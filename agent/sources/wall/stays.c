#include "agent/sources/wall/stays.h"

#include "agent/base/budget.h"

#include <string.h>
#include <sys/mman.h>

enum {
    STAY_LIMIT = 1 << 18
};

struct store {
    struct stay stays[STAY_LIMIT + 1];
    atomic_uint links[STAY_LIMIT + 1];
};

static struct store *store;
static struct index_pool pool = {.limit = STAY_LIMIT};

_Atomic int64_t stays_ticked_time;

bool stays_open(void) {
    if (store)
        return true;
    void *memory = mmap(NULL, sizeof *store, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    madvise(memory, sizeof *store, MADV_NOHUGEPAGE);
    store = memory;
    pool.links = store->links;
    return true;
}

uint32_t stays_take(void) {
    return budget_take_index(&pool, sizeof(struct stay) + OPEN_ROW_COST);
}

void stays_return(uint32_t number) {
    memset(&store->stays[number], 0, sizeof(struct stay));
    index_pool_return(&pool, number);
}

struct stay *stay_at(uint32_t number) {
    return number && number <= pool.highest ? &store->stays[number] : NULL;
}

size_t stays_memory(void) {
    return pool.highest * (sizeof(struct stay) + sizeof(atomic_uint));
}
