#include "agent/capture/stack_room.h"

#include "agent/capture/capture.h"
#include "arch/host_context.h"
#include "support/thread_id.h"

#include <errno.h>

enum {
    SMALLEST_PAGE = 4096,
    /* Leaf functions and epilogues keep data this far below the stack pointer. */
    RED_ZONE = 128,
    LARGEST_UNKNOWN_STACK = 256 << 20,
    LONGEST_PROBE = 256 << 10,
};

/* A fault would need the very room that is in doubt. */
static bool is_readable(uintptr_t address) {
    return peek_probe(address) != EFAULT;
}

static bool probe_below(uintptr_t here) {
    for (uintptr_t below = SMALLEST_PAGE; below <= capture_state.margins.needed;
         below += SMALLEST_PAGE) {
        if (!is_readable(here - below))
            return false;
    }
    return true;
}

/* glibc keeps a thread's own data at the top of its stack, so what is readable without a break
 * from there down is that stack, and stays. Any other stack may be unmapped at any time. */
static bool is_deep_in_own_stack(struct thread *thread, uintptr_t here) {
    uintptr_t top = (uintptr_t)current_thread_pointer();
    uintptr_t wanted = here - capture_state.margins.needed;
    if (here >= top || wanted <= thread->probed_hole)
        return false;
    uintptr_t low = thread->probed_low ? thread->probed_low : top;
    if (low > wanted && low - wanted > LONGEST_PROBE)
        return false;
    for (; low > wanted; thread->probed_low = low) {
        low -= SMALLEST_PAGE;
        if (!is_readable(low)) {
            thread->probed_hole = low;
            return false;
        }
    }
    return true;
}

static bool probe_unknown_stack(struct thread *thread, uintptr_t here) {
    return (thread->stack_high == 0 && is_deep_in_own_stack(thread, here)) || probe_below(here);
}

HOT_CODE bool stack_has_room(struct thread *thread, const ucontext_t *ucontext) {
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    const stack_t *alternate = ucontext ? &host_context(ucontext)->uc_stack : NULL;
    if (alternate && here - (uintptr_t)alternate->ss_sp < alternate->ss_size)
        return here - (uintptr_t)alternate->ss_sp >= capture_state.margins.needed;

    uintptr_t low = thread->stack_low;
    if (here <= low || here >= thread->stack_high)
        return probe_unknown_stack(thread, here);
    if (LIKELY(here - low >= capture_state.margins.safe))
        return true;
    /* The JVM moves its guard pages as it handles an overflow, so nothing is remembered. */
    return here - low >= capture_state.margins.needed && probe_below(here);
}

HOT_CODE struct stack_memory stack_to_walk(const struct thread *thread, uintptr_t sp) {
    uintptr_t low = thread->stack_low;
    uintptr_t high = thread->stack_high;
    if (LIKELY(sp > low + capture_state.margins.safe && sp < high))
        return (struct stack_memory){.low = sp - RED_ZONE, .high = high, .is_mapped = true};
    /* Guard pages may lie between here and the top. */
    if (sp > low && sp < high)
        return (struct stack_memory){.low = sp - RED_ZONE, .high = high};

    /* On a stack of the application's own making, the Java frames are still on the thread's. */
    struct stack_memory stack = {.low = sp - RED_ZONE, .high = sp + LARGEST_UNKNOWN_STACK};
    if (high != 0) {
        stack.low = smaller(stack.low, low);
        stack.high = larger(stack.high, high);
    }
    return stack;
}
