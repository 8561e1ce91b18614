#include "walker/core/follow.h"

#include "support/hash.h"

_Atomic uintptr_t thread_entry_call;

/* Enough for the longest unrolled digests and ciphers. */
enum {
    INSTRUCTION_BUDGET = 16384
};

enum progress {
    GOES_ON,
    DEAD_END,
    ACCEPTED
};

HOT_CODE bool follow_register(const struct follower *follower, unsigned number, uintptr_t *value) {
    if (!register_is_known(&follower->registers, number))
        return false;
    *value = follower->registers.value[number];
    return true;
}

/* The newest store to `address`, counted from 1; 0 if there is none. */
static uint32_t find_store(const struct follower *follower, uintptr_t address) {
    uint32_t number = follower->store_count;
    while (number > 0 && follower->stores[number - 1].address != address)
        number--;
    return number;
}

HOT_CODE bool follow_wrote(const struct follower *follower, uintptr_t address) {
    return find_store(follower, address) != 0;
}

HOT_CODE bool follow_read(const struct follower *follower, uintptr_t address, uintptr_t *word) {
    uint32_t number = find_store(follower, address);
    if (number == 0)
        return stack_read(follower->stack, address, word);
    *word = follower->stores[number - 1].value;
    return follower->stores[number - 1].is_known;
}

HOT_CODE bool follow_return(const struct follower *follower, struct position *caller) {
    const struct cpu *cpu = follower->cpu;
    *caller = (struct position){0};
    follow_register(follower, cpu->fp, &caller->fp);
    if (!follow_register(follower, cpu->sp, &caller->sp))
        return false;
    bool is_known = cpu->lr == NO_REGISTER ? follow_read(follower, caller->sp, &caller->pc)
                                           : follow_register(follower, cpu->lr, &caller->pc);
    caller->sp += cpu->lr == NO_REGISTER ? sizeof(uintptr_t) : 0;
    caller->pc &= cpu->code_address_mask;
    return is_known;
}

static bool store(struct follower *follower, struct follow_store stored) {
    /* A store below the stack's bounds is one into a frame that is still to be built. */
    enum {
        LARGEST_NEW_FRAME = 1 << 20
    };
    if (stored.address >= follower->stack->high ||
        stored.address + LARGEST_NEW_FRAME < follower->stack->low)
        return true;
    uint32_t number = find_store(follower, stored.address);
    if (number <= follower->shared_stores) {
        if (follower->store_count == FOLLOW_STORE_LIMIT)
            return false;
        number = ++follower->store_count;
    }
    follower->stores[number - 1] = stored;
    return true;
}

static bool operand(const struct follower *follower, unsigned number, uintptr_t *value) {
    *value = 0;
    return number == NO_REGISTER || follow_register(follower, number, value);
}

static bool apply(struct follower *follower, const struct effect *effect) {
    uintptr_t base = 0;
    uintptr_t index = 0;
    bool is_known =
        operand(follower, effect->base, &base) && operand(follower, effect->index, &index);
    uintptr_t value = base + (index << effect->shift) + (uintptr_t)effect->offset;
    if (effect->operation == OPERATION_STORE) {
        struct follow_store stored = {.address = value};
        stored.is_known = follow_register(follower, effect->data, &stored.value);
        return !is_known || store(follower, stored);
    }
    if (effect->operation == OPERATION_SUBTRACT)
        value = base - (index << effect->shift);
    else if (effect->operation == OPERATION_AND)
        value = base & (uintptr_t)effect->offset;
    else if (effect->operation == OPERATION_LOAD)
        is_known = is_known && follow_read(follower, value, &value);
    if (effect->data < REGISTER_COUNT) {
        follower->registers.value[effect->data] = value;
        follower->registers.known &= ~(UINT32_C(1) << effect->data);
        follower->registers.known |= (uint32_t)is_known << effect->data;
    }
    return true;
}

static bool fetch(struct follower *follower) {
    uintptr_t pc = follower->registers.pc;
    if (pc - follower->window_start >= follower->window_size) {
        size_t size = peek_bytes(pc, follower->window, sizeof follower->window);
        memset(follower->window + size, 0, sizeof follower->window - size);
        follower->window_start = pc;
        follower->window_size = smaller(size, FOLLOW_WINDOW);
    }
    return follower->window_size > 0 &&
           follower->cpu->decode(follower->window + (pc - follower->window_start), pc,
                                 &follower->instruction);
}

/* A path that comes to the same jump twice is in a loop, and has nothing new to show. */
HOT_CODE static bool is_first_visit(struct follower *follower, uintptr_t pc) {
    /* Forgetting risks only another round of a loop, which the budget ends. */
    if (follower->seen_count == FOLLOW_SEEN_LIMIT * 3 / 4)
        follower->seen_count = 0;
    if (follower->seen_count == 0)
        memset(follower->seen, 0, sizeof follower->seen);
    uint32_t mark = (uint32_t)pc | UINT32_C(1) << 31;
    for (size_t at = hash_word(mark);; at++) {
        uint32_t *slot = &follower->seen[at % FOLLOW_SEEN_LIMIT];
        if (*slot == mark)
            return false;
        if (*slot == 0) {
            *slot = mark;
            follower->seen_count++;
            return true;
        }
    }
}

/* When there is no room, the oldest branch is forgotten. */
static void keep_for_later(struct follower *follower, uintptr_t pc) {
    struct follow_branch *branch =
        &follower->branches[follower->branch_top++ % FOLLOW_BRANCH_LIMIT];
    branch->registers = follower->registers;
    branch->registers.pc = pc;
    branch->store_count = follower->shared_stores = follower->store_count;
    follower->branch_count = smaller(follower->branch_count + 1, FOLLOW_BRANCH_LIMIT);
}

/* Going straight on leaves loops soonest, but a switch can be a chain of a thousand comparisons. */
static void choose_branch(struct follower *follower, uintptr_t pc, uintptr_t target) {
    enum {
        TAKE_EVERY = 8
    };
    bool is_taken = target > pc && follower->seen_count % TAKE_EVERY == 0;
    keep_for_later(follower, is_taken ? follower->registers.pc : target);
    if (is_taken)
        follower->registers.pc = target;
}

static bool take_other_branch(struct follower *follower) {
    if (follower->branch_count == 0)
        return false;
    follower->branch_count--;
    const struct follow_branch *branch =
        &follower->branches[--follower->branch_top % FOLLOW_BRANCH_LIMIT];
    follower->registers = branch->registers;
    follower->store_count = follower->shared_stores = branch->store_count;
    return true;
}

static enum progress stop_at(struct follower *follower, const struct follow_request *request,
                             enum follow_stop stop) {
    return request->accept(request->context, follower, stop) ? ACCEPTED : DEAD_END;
}

static bool is_inside(const struct follow_request *request, uintptr_t pc) {
    return pc >= request->code_low && pc < request->code_high;
}

static enum progress transfer_control(struct follower *follower,
                                      const struct follow_request *request, uintptr_t pc) {
    uintptr_t target = follower->instruction.target;
    switch (follower->instruction.flow) {
    case FLOW_NEXT:
        return GOES_ON;
    case FLOW_BRANCH:
        if (!is_first_visit(follower, pc))
            return DEAD_END;
        if (is_inside(request, target))
            choose_branch(follower, pc, target);
        return GOES_ON;
    case FLOW_JUMP:
        if (!is_inside(request, target))
            return stop_at(follower, request, FOLLOW_AT_JUMP);
        follower->registers.pc = target;
        return is_first_visit(follower, pc) ? GOES_ON : DEAD_END;
    case FLOW_JUMP_INDIRECT:
        if (stop_at(follower, request, FOLLOW_AT_JUMP) == ACCEPTED)
            return ACCEPTED;
        /* Unrolled loops are entered at a computed place. */
        return follow_register(follower, follower->instruction.target_register,
                               &follower->registers.pc) &&
                       is_first_visit(follower, pc)
                   ? GOES_ON
                   : DEAD_END;
    case FLOW_CALL:
        if (stop_at(follower, request, FOLLOW_AT_CALL) == ACCEPTED)
            return ACCEPTED;
        follower->registers.known &= request->cpu->kept_across_calls |
                                     UINT32_C(1) << request->cpu->sp |
                                     UINT32_C(1) << request->cpu->fp;
        return GOES_ON;
    case FLOW_RETURN:
        return stop_at(follower, request, FOLLOW_AT_RETURN);
    default:
        return DEAD_END;
    }
}

static enum progress execute(struct follower *follower, const struct follow_request *request) {
    uintptr_t pc = follower->registers.pc;
    if (!is_inside(request, pc) || !fetch(follower))
        return DEAD_END;
    const struct instruction *instruction = &follower->instruction;
    for (unsigned i = 0; i < instruction->effect_count; i++)
        if (!apply(follower, &instruction->effects[i]))
            return DEAD_END;
    if (instruction->flow != FLOW_CALL)
        follower->registers.known &= ~instruction->clobbered;
    follower->registers.pc += instruction->length;
    return transfer_control(follower, request, pc);
}

HOT_CODE bool follow(struct follower *follower, const struct follow_request *request) {
    follower->cpu = request->cpu;
    follower->stack = request->stack;
    follower->registers = *request->registers;
    follower->store_count = follower->shared_stores = 0;
    follower->branch_top = follower->branch_count = follower->seen_count = 0;
    follower->window_size = 0;
    for (unsigned count = 0; count < INSTRUCTION_BUDGET; count++) {
        enum progress progress = execute(follower, request);
        if (progress == ACCEPTED)
            return true;
        if (progress == DEAD_END && !take_other_branch(follower))
            break;
    }
    return false;
}

bool is_after_call(const struct cpu *cpu, uintptr_t pc) {
    uint8_t before[LONGEST_INSTRUCTION];
    return peek_bytes(pc - sizeof before, before, sizeof before) == sizeof before &&
           cpu->ends_in_call(before + sizeof before);
}

/* A path that runs on from a call that never returns ends misaligned, or at no call site. */
static bool accept_return(void *context, const struct follower *follower, enum follow_stop stop) {
    enum {
        CALL_ALIGNMENT = 16
    };
    struct position *caller = context;
    return stop == FOLLOW_AT_RETURN && follow_return(follower, caller) &&
           caller->sp % CALL_ALIGNMENT == 0 && is_after_call(follower->cpu, caller->pc);
}

/* A computed jump is a tail call if it leaves a return address on top, rightly aligned. A link
 * register would prove nothing, as it may be left over from an earlier call. */
static bool accept_tail_call(void *context, const struct follower *follower,
                             enum follow_stop stop) {
    return stop == FOLLOW_AT_JUMP && follower->cpu->lr == NO_REGISTER &&
           accept_return(context, follower, FOLLOW_AT_RETURN);
}

bool follow_to_native_caller(struct follower *follower, const struct cpu *cpu,
                             const struct stack_memory *stack, const struct registers *registers,
                             struct position *caller) {
    struct position found;
    struct follow_request request = {cpu, stack, registers, 0, UINTPTR_MAX, accept_return, &found};
    bool is_found = follow(follower, &request);
    request.accept = accept_tail_call;
    if (!(is_found || follow(follower, &request)) || found.sp < registers->value[cpu->sp] ||
        found.sp > stack->high)
        return false;
    *caller = found;
    return true;
}
