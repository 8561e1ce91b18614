#include "agent/threads/span_cells.h"

#include "agent/base/budget.h"

#include <sys/mman.h>

_Static_assert(sizeof(struct span_cell) == 64 && offsetof(struct span_cell, version) == 28 &&
                   offsetof(struct span_cell, ended) == 48,
               "Java counts on the layout");

static _Atomic uint64_t refusals;

void *span_cells_open(size_t *size) {
    *size = SPAN_CELL_COUNT * sizeof(struct span_cell);
    if (span_cells)
        return span_cells;
    void *memory = mmap(NULL, *size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, *size, MADV_NOHUGEPAGE);
    struct span_cell *none = NULL;
    if (!atomic_compare_exchange_strong(&span_cells, &none, memory))
        munmap(memory, *size);
    return span_cells;
}

uint32_t span_cells_claim_for_thread(const struct thread *thread, uint64_t java_id) {
    if (!thread) {
        refusals++;
        return 0;
    }
    uint32_t cell = PLATFORM_CELLS_START + thread->number;
    span_cells[cell].owner = java_id;
    return cell;
}

void span_cells_release_from_thread(const struct thread *thread) {
    struct span_cell *cell = span_cells ? &span_cells[PLATFORM_CELLS_START + thread->number] : NULL;
    if (cell && cell->is_valid)
        cell->is_valid = 0;
}

static size_t bytes_below(uint64_t level) {
    return ((FIRST_LEVEL_CELLS << level) - FIRST_LEVEL_CELLS) * sizeof(struct span_cell);
}

static bool open_level(uint64_t level) {
    if (level == SPAN_LEVEL_LIMIT ||
        !budget_claim(bytes_below(level), bytes_below(level + 1) - bytes_below(level)))
        return false;
    /* If this fails, another thread has just opened it. */
    atomic_compare_exchange_strong(&span_cells[0].owner, &level, level + 1);
    return true;
}

uint32_t span_cells_claim_for_virtual_thread(uint64_t id, bool may_open_level) {
    struct span_cell *cells = span_cells;
    for (uint64_t level = 0; level < cells[0].owner || (may_open_level && open_level(level));
         level++) {
        uint32_t cell = span_cell_in_level(id, level);
        uint64_t vacant = 0;
        if (cells[cell].owner == 0 &&
            atomic_compare_exchange_strong(&cells[cell].owner, &vacant, id))
            return cell;
    }
    if (may_open_level)
        refusals++;
    return 0;
}

/* Each copy of the API may try this at once, so the one that gets to clear it first takes it over.
 */
void span_cells_release_from_virtual_thread(uint32_t cell, uint64_t id) {
    if (cell < FIRST_LEVEL_CELLS || cell >= PLATFORM_CELLS_START ||
        !atomic_compare_exchange_strong(&span_cells[cell].owner, &id, UINT64_MAX))
        return;
    span_cells[cell].is_valid = 0;
    span_cells[cell].owner = 0;
}

uint64_t span_cells_refusals(void) {
    return refusals;
}

size_t span_cells_memory(void) {
    const struct span_cell *cells = span_cells;
    return cells ? bytes_below(cells[0].owner) + thread_table.slot_count * sizeof *cells : 0;
}
