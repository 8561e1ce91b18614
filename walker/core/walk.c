#include "walker/core/walk.h"

HOT_CODE const struct registers *walk_registers(struct walk *walk) {
    if (walk->arrival == ARRIVED_BY_INTERRUPT)
        return walk->interrupted;
    if (walk->inherited_at.pc != walk->at.pc || walk->inherited_at.sp != walk->at.sp)
        registers_of_position(walk->walker->cpu, walk->at, &walk->walker->registers);
    return &walk->walker->registers;
}

void walk_inherit_registers(struct walk *walk, struct position caller) {
    struct registers *registers = &walk->walker->registers;
    *registers = walk->walker->follower.registers;
    registers->pc = caller.pc;
    registers->value[walk->walker->cpu->sp] = caller.sp;
    walk->inherited_at = caller;
}

static bool is_return(void *context, const struct follower *follower, enum follow_stop stop) {
    return stop == FOLLOW_AT_RETURN && follow_return(follower, context);
}

/* Follows the interrupted code, and a few of its callers, until it returns to the current frame.
 * That gives the registers which calls preserve. NULL if it does not arrive exactly there. */
static const struct registers *registers_on_return(struct walk *walk) {
    enum {
        MOST_CALLEES = 3
    };
    struct walker *walker = walk->walker;
    struct position caller;
    struct follow_request request = {
        .cpu = walker->cpu,
        .stack = &walk->stack,
        .registers = walk->request->registers,
        .code_high = UINTPTR_MAX,
        .accept = is_return,
        .context = &caller,
    };
    for (int i = 0; i < MOST_CALLEES && follow(&walker->follower, &request); i++) {
        walker->registers = walker->follower.registers;
        walker->registers.pc = caller.pc;
        walker->registers.known &= walker->cpu->kept_across_calls;
        if (caller.pc == walk->at.pc && caller.sp == walk->at.sp)
            return &walker->registers;
        request.registers = &walker->registers;
    }
    return NULL;
}

HOT_CODE bool walk_follow(struct walk *walk, uintptr_t low, uintptr_t high,
                          bool (*accept)(void *, const struct follower *, enum follow_stop),
                          void *context) {
    struct follow_request request = {
        .cpu = walk->walker->cpu,
        .stack = &walk->stack,
        .registers = walk_registers(walk),
        .code_low = low,
        .code_high = high,
        .accept = accept,
        .context = context,
    };
    if (follow(&walk->walker->follower, &request))
        return true;
    /* Code without a frame keeps the link register's value in another register while it calls. */
    if (request.cpu->lr == NO_REGISTER || walk->arrival != ARRIVED_BY_OTHER_CALL)
        return false;
    request.registers = registers_on_return(walk);
    return request.registers && follow(&walk->walker->follower, &request);
}
