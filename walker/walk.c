#include "walker/walk.h"

const struct registers *walk_registers(struct walk *walk) {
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

bool walk_follow(struct walk *walk, uintptr_t low, uintptr_t high,
                 bool (*accept)(void *, const struct follower *, enum follow_stop), void *context) {
    struct follow_request request = {
        .cpu = walk->walker->cpu,
        .stack = &walk->stack,
        .registers = walk_registers(walk),
        .code_low = low,
        .code_high = high,
        .accept = accept,
        .context = context,
    };
    return follow(&walk->walker->follower, &request);
}
