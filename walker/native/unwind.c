#include "walker/native/unwind.h"

_Static_assert(sizeof(struct unwind_rule) == 12, "rules are compared and cached as 12 bytes");

#define WORD sizeof(uintptr_t)

struct step {
    const struct cpu *cpu;
    const struct stack_memory *stack;
    const struct registers *leaf;
    const struct position *at;
    uintptr_t register_value; /* of the rule's base_register */
    uintptr_t base;
};

static inline bool read_register(const struct step *step, unsigned number, uintptr_t *value) {
    if (number == step->cpu->sp)
        *value = step->at->sp;
    else if (number == step->cpu->fp)
        *value = step->at->fp;
    else if (step->leaf && register_is_known(step->leaf, number))
        *value = step->leaf->value[number];
    else
        return false;
    return true;
}

static inline enum walk_end find_base(struct step *step, const struct unwind_rule *rule) {
    if (UNLIKELY(rule->kind == RULE_OUTERMOST))
        return WALK_ROOT;
    if (UNLIKELY(!read_register(step, rule->base_register, &step->register_value)))
        return WALK_NO_UNWIND_INFO;
    if (LIKELY(rule->kind == RULE_OFFSET)) {
        step->base = step->register_value + rule->base_offset;
    } else if (rule->kind == RULE_LOADED) {
        if (!stack_read(step->stack, step->register_value + rule->load_offset, &step->base))
            return WALK_BAD_STACK;
        step->base += rule->load_addend;
    } else if (rule->kind == RULE_PLT) {
        bool has_pushed = (int)(step->at->pc % PLT_ENTRY_SIZE) >= rule->plt_push;
        step->base = step->register_value + rule->plt_offset + (has_pushed ? WORD : 0);
    } else {
        return rule->kind == RULE_SIGNAL ? WALK_BAD_STACK : WALK_NO_UNWIND_INFO;
    }
    return WALK_CONTINUES;
}

static inline uintptr_t slot_address(const struct step *step, unsigned kind, int offset) {
    if (LIKELY(kind == SAVED_AT_BASE))
        return step->base + offset;
    return (kind == SAVED_AT_FP ? step->at->fp : step->register_value) + offset;
}

static inline enum walk_end find_return_address(const struct step *step,
                                                const struct unwind_rule *rule, uintptr_t *pc) {
    /* Only an interrupted frame can be empty, so every later step makes progress. */
    if (UNLIKELY(rule->return_kind == SAVED_IN_REGISTER)) {
        if (!step->leaf || !read_register(step, (unsigned)rule->return_offset, pc))
            return WALK_NO_UNWIND_INFO;
        return step->base >= step->at->sp ? WALK_CONTINUES : WALK_BAD_STACK;
    }
    uintptr_t slot = slot_address(step, rule->return_kind, rule->return_offset);
    /* POWER and Z save it in the caller's frame, even before they have made their own. */
    bool is_frameless = IN_GENERAL_TIER && step->leaf && step->base == step->at->sp;
    return (step->base > step->at->sp || is_frameless) && stack_read(step->stack, slot, pc)
               ? WALK_CONTINUES
               : WALK_BAD_STACK;
}

/* Compilers leave the rule for fp in force after an epilogue has popped it. Its slot is then below
 * the stack pointer, or, where it is found through fp itself, outside the frame. */
static inline uintptr_t find_frame_pointer(const struct step *step,
                                           const struct unwind_rule *rule) {
    const struct position *at = step->at;
    uintptr_t fp = 0;
    if (rule->fp_kind == SAVED_UNCHANGED)
        return at->fp;
    if (UNLIKELY(rule->fp_kind == SAVED_LOST))
        return 0;
    if (UNLIKELY(rule->fp_kind == SAVED_IN_REGISTER))
        return read_register(step, (unsigned)rule->fp_offset, &fp) ? fp : 0;
    uintptr_t slot = slot_address(step, rule->fp_kind, rule->fp_offset);
    if (UNLIKELY(rule->fp_kind == SAVED_AT_FP) && (slot < at->sp || slot >= step->base))
        return at->fp;
    if (LIKELY(stack_read(step->stack, slot, &fp)))
        return fp;
    return slot < at->sp ? at->fp : 0;
}

HOT_CODE enum walk_end unwind_step(const struct cpu *cpu, const struct unwind_rule *rule,
                                   const struct stack_memory *stack, const struct registers *leaf,
                                   struct position *at) {
    struct step step = {.cpu = cpu, .stack = stack, .leaf = leaf, .at = at};
    uintptr_t pc = 0;
    enum walk_end end = find_base(&step, rule);
    if (LIKELY(end == WALK_CONTINUES))
        end = find_return_address(&step, rule, &pc);
    if (UNLIKELY(end != WALK_CONTINUES))
        return end;
    pc &= cpu->code_address_mask;
    if (IN_GENERAL_TIER && cpu->has_register_windows && pc != 0)
        pc += WINDOW_CALL_SIZE;
    if (IN_GENERAL_TIER && pc == 0 && ends_back_chain(cpu, stack, step.base))
        return WALK_ROOT; /* POWER's _start jumps on, and leaves no return address */
    if (UNLIKELY(pc == 0 || step.base % WORD != 0))
        return WALK_BAD_STACK;
    *at = (struct position){.pc = pc, .sp = step.base, .fp = find_frame_pointer(&step, rule)};
    return WALK_CONTINUES;
}

/* Where Linux saves the registers, in words from the trampoline's stack pointer. */
enum {
    X86_64_SAVED_REGISTERS = 5,   /* uc_flags, uc_link and uc_stack come first */
    AARCH64_SAVED_REGISTERS = 39, /* after the siginfo, the ucontext's head and fault_address */
};

bool unwind_signal_frame(const struct cpu *cpu, const struct unwind_rule *rule,
                         const struct stack_memory *stack, const struct position *at,
                         struct registers *interrupted) {
    static const uint8_t x86_64_order[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7};
    if (rule->kind != RULE_SIGNAL)
        return false;
    bool is_x86_64 = cpu->lr == NO_REGISTER;
    unsigned count = is_x86_64 ? COUNT_OF(x86_64_order) : REGISTER_COUNT;
    uintptr_t slot = at->sp + WORD * (is_x86_64 ? X86_64_SAVED_REGISTERS : AARCH64_SAVED_REGISTERS);
    if (!stack_holds(stack, slot) || !stack_read(stack, slot + count * WORD, &interrupted->pc))
        return false;
    for (unsigned i = 0; i < count; i++)
        stack_read(stack, slot + i * WORD, &interrupted->value[is_x86_64 ? x86_64_order[i] : i]);
    interrupted->known = UINT32_MAX >> (REGISTER_COUNT - count);
    return true;
}
