/* `memlimit` is one budget for the whole agent: the largest that a running session asks for. The
 * drain thread adds up what every part holds (agent/session/memory.c) and notes here what is spare.
 * A part that grows with the application asks here first, and reports what it holds, as a source
 * does through its `memory`. For any thread; takes no lock. */
#pragma once

#include "support/index_pool.h"

enum {
    /* What a subject with an open row costs: in the window, in the journal's state and as it is
     * closed. A source adds this to the size of its own entry when it asks for room. */
    OPEN_ROW_COST = 160
};

size_t budget_limit(void);
size_t budget_spare(void);

/* The most that any one part gets: for a table whose size must be known beforehand. */
size_t budget_most(void);
/* How large a cache that has `held` bytes may become for now. Ask again as it grows. */
size_t budget_cap(size_t held);
/* Takes `more` bytes for a part that has `held`. False if it must do without. */
bool budget_claim(size_t held, size_t more);
/* As index_pool_take(), but a number that was never used must first find room. */
uint32_t budget_take_index(struct index_pool *pool, size_t item_cost);

void budget_set_limit(size_t bytes);
void budget_set_spare(size_t bytes);
