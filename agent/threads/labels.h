/* The labels that the Java API sets. Java writes them straight into a thread's block, without
 * calling us, and the thread's own samples copy them from there. */
#pragma once

#include "agent/threads/thread_table.h"

/* sampler.ThreadLabels knows this layout. */
enum {
    LABEL_BLOCK_SIZE = 512,
    LABEL_BLOCK_LIMIT = (1 << 15) - 1,
};

struct label_block {
    volatile uint32_t size;
    uint32_t unused;
    uint64_t virtual_thread;
    char text[LABEL_BLOCK_SIZE - 16]; /* key, NUL, value, NUL, and so on */
};

/* In place of the text of block 0, which no thread has. Java only ever adds to these. */
struct label_misfits {
    uint64_t cut;
    uint64_t thread_full;
    uint64_t no_block;
};

enum {
    LABEL_BUCKETS = 1 << 13,
    LABEL_BUCKET_SIZE = 8,
    LABEL_BLOCK_BITS = 16,
};

struct label_store {
    struct label_block blocks[LABEL_BLOCK_LIMIT + 1]; /* from 1 */
    /* A virtual thread's id above its block's number; 0 where vacant. */
    _Atomic uint64_t buckets[LABEL_BUCKETS][LABEL_BUCKET_SIZE];
    atomic_bool has_virtual_threads;
};

/* NULL until the API is first used. A handler may read it; the rest is not signal-safe. */
extern struct label_store *_Atomic label_store;

/* Signal-safe. 0 if it has none. */
static inline uint32_t labels_block_of_virtual_thread(const struct label_store *store,
                                                      uint64_t id) {
    for (size_t i = 0; i < LABEL_BUCKET_SIZE; i++) {
        uint64_t entry = store->buckets[id % LABEL_BUCKETS][i];
        if (entry >> LABEL_BLOCK_BITS == id)
            return entry % (1U << LABEL_BLOCK_BITS);
    }
    return 0;
}

/* All the blocks, from number 0; NULL if out of memory. */
void *labels_open(size_t *size);

/* Each gives the number of an empty block, or 0 if there is none. A platform thread keeps its own
 * until it ends. */
uint32_t labels_claim_for_thread(struct thread *thread);
uint32_t labels_claim_for_virtual_thread(uint64_t id);

void labels_release_from_thread(struct thread *thread);
void labels_release_from_virtual_thread(uint32_t block);

/* For the drain thread: gives notice if more labels have not fitted. */
void labels_report_misfits(void);

size_t labels_memory(void);
