#include "agent/sources/wall/virtual_stack.h"

#include "output/samples/sample_log.h"

#include <string.h>

#define CONTINUATION "jdk/internal/vm/Continuation"
#define VIRTUAL_THREAD "java/lang/VirtualThread"

enum {
    /* From the leaf, how far the JDK's own frames of a wait reach. */
    WAIT_FRAMES = 8,
    /* From the root, how far a carrier's do, with room for a scheduler of the application's. */
    CARRIER_FRAMES = 48,
};

static bool is_method(const struct frame *frame, const char *class_name, const char *name) {
    return frame && frame_is_java(frame) && strcmp(frame->method->name, name) == 0 &&
           strcmp(frame->method->class_name, class_name) == 0;
}

bool virtual_stack_is_sleeping(const struct stack *stack) {
    for (uint32_t i = 0, seen = 0; i < stack->depth && seen < WAIT_FRAMES; i++) {
        if (is_method(stack->frames[i], VIRTUAL_THREAD, "sleepNanos"))
            return true;
        seen += stack->frames[i] && frame_is_java(stack->frames[i]);
    }
    return false;
}

bool virtual_stack_is_whole(const struct stack *stack) {
    return stack->depth > 0 && is_method(stack->frames[stack->depth - 1], CONTINUATION, "enter");
}

static void cut_carrier(struct stack *stack) {
    if (stack->end != WALK_ROOT)
        return;
    struct stack own = *stack;
    own.plumbing = 0;
    for (int i = 0; i < CARRIER_FRAMES && own.depth > 0; i++, own.depth--) {
        if (virtual_stack_is_whole(&own)) {
            *stack = own;
            return;
        }
    }
}

void virtual_stack_refine_mounted(struct stack *stack, struct sample *sample) {
    if (!stack->virtual_thread)
        return;
    cut_carrier(stack);
    if (sample->state == THREAD_STATE_PARKED && virtual_stack_is_sleeping(stack))
        sample->state = THREAD_STATE_SLEEPING;
    if (sample->state == THREAD_STATE_PARKED || sample->state == THREAD_STATE_SLEEPING ||
        sample->state == THREAD_STATE_WAITING || sample->state == THREAD_STATE_BLOCKED)
        sample->row_flags |= ROW_PINNED;
}
