/* Fails each allocation in turn. Sees malloc(), calloc(), realloc(), reallocarray(), strdup() and
 * strndup() as called by the project's code on this thread, not those inside other libraries. */
#pragma once

#include "support/common.h"

/* Runs `attempt` with its first allocation failing, then with its second, and so on until it gets
 * through; then likewise with all allocations failing from that one on. Aborts if an attempt leaks.
 * Returns how many allocations a whole attempt makes. */
size_t fail_each_allocation(void (*attempt)(void *context), void *context);

/* Whether one has failed in the current attempt. */
bool allocation_has_failed(void);

/* Lets the rest of the current attempt allocate, so that it can check its result. */
void stop_failing_allocations(void);
