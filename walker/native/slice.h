/* Finishes, from a copy of the stack, the native frames that a handler had no rules for. Not
 * signal-safe. */
#pragma once

#include "walker/core/trace_format.h"

/* Calls `add` for each frame, until that returns false. Returns WALK_CONTINUES if it came to the
 * Java frames that the slice ends at, or to exactly where the walker resumed. */
enum walk_end slice_walk(const struct cpu *cpu, struct modules *modules,
                         const struct slice_header *slice, const void *words,
                         bool (*add)(void *context, struct native_address address), void *context);
