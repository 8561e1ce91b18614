#include "agent/threads/labels.h"

#include "agent/base/budget.h"
#include "agent/base/notices.h"
#include "support/clock.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#define MISFIT_NOTICE_LIFE (60 * SECOND)

_Static_assert(sizeof(struct label_block) == LABEL_BLOCK_SIZE, "Java counts on the size");

static atomic_uint links[LABEL_BLOCK_LIMIT + 1];
static struct index_pool pool = {.links = links, .limit = LABEL_BLOCK_LIMIT};

void *labels_open(size_t *size) {
    *size = sizeof label_store->blocks;
    if (label_store)
        return label_store->blocks;
    void *memory = mmap(NULL, sizeof *label_store, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, sizeof *label_store, MADV_NOHUGEPAGE);
    struct label_store *none = NULL;
    if (!atomic_compare_exchange_strong(&label_store, &none, memory))
        munmap(memory, sizeof *label_store);
    return label_store->blocks;
}

static uint32_t claim(uint64_t virtual_thread) {
    uint32_t block = budget_take_index(&pool, sizeof(struct label_block));
    if (block) {
        label_store->blocks[block].size = 0;
        label_store->blocks[block].virtual_thread = virtual_thread;
    }
    return block;
}

/* Each class loader may have a copy of the API. They share the block, and the last to write wins.
 */
uint32_t labels_claim_for_thread(struct thread *thread) {
    if (!thread->label_block)
        thread->label_block = claim(0);
    return thread->label_block;
}

void labels_release_from_thread(struct thread *thread) {
    uint32_t block = atomic_exchange(&thread->label_block, 0);
    if (block)
        index_pool_return(&pool, block);
}

uint32_t labels_claim_for_virtual_thread(uint64_t id) {
    if (!label_store->has_virtual_threads)
        label_store->has_virtual_threads = true;
    uint32_t block = claim(id);
    if (!block)
        return 0;
    _Atomic uint64_t *bucket = label_store->buckets[id % LABEL_BUCKETS];
    for (size_t i = 0; i < LABEL_BUCKET_SIZE; i++) {
        uint64_t vacant = 0;
        if (bucket[i] == 0 &&
            atomic_compare_exchange_strong(&bucket[i], &vacant, id << LABEL_BLOCK_BITS | block))
            return block;
    }
    index_pool_return(&pool, block);
    return 0;
}

void labels_release_from_virtual_thread(uint32_t block) {
    uint64_t id = label_store->blocks[block].virtual_thread;
    _Atomic uint64_t *bucket = label_store->buckets[id % LABEL_BUCKETS];
    for (size_t i = 0; i < LABEL_BUCKET_SIZE; i++) {
        if (bucket[i] == (id << LABEL_BLOCK_BITS | block)) {
            atomic_store_explicit(&bucket[i], 0, memory_order_release);
            index_pool_return(&pool, block);
            return;
        }
    }
}

void labels_report_misfits(void) {
    static struct label_misfits reported;
    static int64_t reported_at;
    if (!label_store)
        return;
    int64_t now = clock_now(CLOCK_MONOTONIC);
    if (memcmp(&reported, label_store->blocks[0].text, sizeof reported) == 0) {
        if (reported_at && now - reported_at > MISFIT_NOTICE_LIFE)
            notice_withdraw("labels");
        return;
    }
    reported_at = now;
    memcpy(&reported, label_store->blocks[0].text, sizeof reported);
    notice_raise("labels", LOG_LEVEL_INFO,
                 "labels did not fit; since the JVM began, at least %" PRIu64 " were cut short, "
                 "%" PRIu64 " left out as their thread had too many, and %" PRIu64
                 " left out as too many threads had labels for the table or memlimit",
                 reported.cut, reported.thread_full, reported.no_block);
}

size_t labels_memory(void) {
    return pool.highest * sizeof(struct label_block) +
           (label_store && label_store->has_virtual_threads ? sizeof label_store->buckets : 0);
}
