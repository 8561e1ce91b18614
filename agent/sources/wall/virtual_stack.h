/* Makes the wall-clock samples of a virtual thread look the same whether it is mounted or not. For
 * the drain thread. */
#pragma once

#include "agent/capture/sample.h"

/* For any thread's sample, once its state is known. If a virtual thread was mounted, its carrier's
 * frames go, and a wait is marked as pinned. */
void virtual_stack_refine_mounted(struct stack *stack, struct sample *sample);

/* Whether a parked virtual thread is in Thread.sleep. */
bool virtual_stack_is_sleeping(const struct stack *stack);

/* Whether the root is the frame with which every virtual thread begins. */
bool virtual_stack_is_whole(const struct stack *stack);
