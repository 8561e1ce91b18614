/* The span that each thread is working in. Java writes it straight into the thread's cell, without
 * calling us, and samples copy it from there. Only the inline functions are signal-safe. */
#pragma once

#include "agent/threads/thread_table.h"
#include "output/samples/sample_log.h"

#include <endian.h>

/* sampler.SpanCells knows this layout. Up to `version` it is the thread context record of
 * OpenTelemetry's proposal OTEP 4947, which is why those ids are big-endian. */
struct span_cell {
    _Alignas(64) volatile uint64_t trace_high;
    volatile uint64_t trace_low, id;
    volatile uint8_t is_valid; /* 0 while the ids are being written */
    uint8_t reserved[3];
    volatile uint32_t version;
    volatile uint64_t request;
    _Atomic uint64_t owner;  /* Java's id of the thread; 0 if the cell is vacant */
    volatile uint64_t ended; /* a span that another thread has closed under this one */
};

/* A virtual thread holds a cell only while it is in a span: the first vacant one of those that its
 * id picks, one in each level. Each level is twice the last, and opens when a thread finds none. */
enum {
    FIRST_LEVEL_CELLS = 256,
    SPAN_LEVEL_LIMIT = 11,
    /* After the levels, a platform thread has the cell of its slot's number. */
    PLATFORM_CELLS_START = FIRST_LEVEL_CELLS << SPAN_LEVEL_LIMIT,
    SPAN_CELL_COUNT = PLATFORM_CELLS_START + THREADS_PER_CHUNK * THREAD_CHUNK_LIMIT + 1,
};

/* NULL until the API is first used. Cell 0's owner is the number of open levels. */
extern struct span_cell *_Atomic span_cells;

static inline uint32_t span_cell_in_level(uint64_t virtual_thread, uint64_t level) {
    uint32_t size = FIRST_LEVEL_CELLS << level;
    return size + (uint32_t)(virtual_thread & (size - 1));
}

/* Gives a whole span or zeros. An `owner` of 0 is any. */
static inline struct log_span span_cell_read(const struct span_cell *cell, uint64_t owner) {
    uint32_t version = cell->version;
    atomic_thread_fence(memory_order_acquire);
    if (!cell->is_valid)
        return (struct log_span){0};
    struct log_span span = {
        {be64toh(cell->trace_high), be64toh(cell->trace_low)}, be64toh(cell->id), cell->request};
    bool is_current = cell->ended != span.id && (!owner || cell->owner == owner);
    atomic_thread_fence(memory_order_acquire);
    return is_current && cell->version == version ? span : (struct log_span){0};
}

/* By Java's id of the thread, mounted or not. Any thread may ask. Zeros for none. */
static inline struct log_span span_of_virtual_thread(uint64_t id) {
    const struct span_cell *cells = span_cells;
    for (uint64_t level = 0; cells && id && level < cells[0].owner; level++) {
        const struct span_cell *cell = &cells[span_cell_in_level(id, level)];
        if (cell->owner == id)
            return span_cell_read(cell, id);
    }
    return (struct log_span){0};
}

/* `java_id` is that of the thread that it is running, which may be a virtual one, or 0. */
static inline struct log_span span_of_thread(const struct thread *thread, uint64_t java_id) {
    const struct span_cell *cells = span_cells;
    struct log_span span = span_of_virtual_thread(java_id);
    return span.id || !cells || !thread->number
               ? span
               : span_cell_read(&cells[PLATFORM_CELLS_START + thread->number], java_id);
}

static inline bool span_cells_have_virtual_threads(void) {
    return span_cells && span_cells[0].owner;
}

/* All the cells; NULL if out of memory. */
void *span_cells_open(size_t *size);

/* Both give the cell's number, or 0 if there is none. A platform thread keeps its own until it
 * ends; Java gives a virtual thread's back by clearing the owner. */
uint32_t span_cells_claim_for_thread(const struct thread *thread, uint64_t java_id);
uint32_t span_cells_claim_for_virtual_thread(uint64_t id, bool may_open_level);

void span_cells_release_from_thread(const struct thread *thread);
/* For one that ended within a span. */
void span_cells_release_from_virtual_thread(uint32_t cell, uint64_t id);

/* How often a thread has found no cell, and so worked in no span. */
uint64_t span_cells_refusals(void);
size_t span_cells_memory(void);
