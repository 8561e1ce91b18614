#include "agent/capture/capture.h"
#include "agent/jvm/backend.h"
#include "agent/threads/labels.h"

HOT_DATA struct label_store label_store;
_Alignas(CACHE_LINE) _Atomic uint64_t label_buckets[LABEL_BUCKETS][LABEL_BUCKET_SIZE];

static uint32_t block_of_virtual_thread(const struct thread *carrier) {
    const struct backend *backend = capture_state.backend;
    if (!label_store.has_virtual_threads || !backend->java_thread_id)
        return 0;
    uint64_t id = backend->java_thread_id(carrier);
    for (size_t i = 0; id && i < LABEL_BUCKET_SIZE; i++) {
        uint64_t entry = label_buckets[id % LABEL_BUCKETS][i];
        if (entry >> LABEL_BLOCK_BITS == id)
            return entry % (1U << LABEL_BLOCK_BITS);
    }
    return 0;
}

HOT_CODE const char *labels_current(const struct thread *thread, uint16_t *size) {
    const struct label_block *blocks = label_store.blocks;
    *size = 0;
    if (LIKELY(!blocks))
        return NULL;
    uint32_t block = block_of_virtual_thread(thread);
    if (!block)
        block = thread->label_block;
    if (block)
        *size = (uint16_t)smaller(blocks[block].size, sizeof blocks->text);
    return *size ? blocks[block].text : NULL;
}
