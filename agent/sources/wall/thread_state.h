/* The leaf of a wall-clock sample. Not signal-safe. */
#pragma once

#include "walker/core/frame.h"

/* Tells from the last Java frame what kind of wait it is. `state` is what the handler saw. */
const char *thread_state_refine(const char *state, const struct stack *stack);
