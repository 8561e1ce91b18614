/* What x86-64 instructions do. Each `describe_` function that returns a bool tells whether it has
 * described the instruction exactly; for the rest it is enough to know what they overwrite. */
#include "arch/x86_64/encoding.h"

enum {
    WORD = 8
};

/* The three bits that choose the operation of opcodes 00 to 3d, 81 and 83. */
enum arithmetic {
    ARITHMETIC_ADD = 0,
    ARITHMETIC_AND = 4,
    ARITHMETIC_SUBTRACT = 5
};

static unsigned reg_of(const struct encoding *encoding) {
    return x86_64_dwarf_number(encoding->reg);
}

static unsigned rm_of(const struct encoding *encoding) {
    return x86_64_dwarf_number(encoding->rm);
}

static unsigned scratch(struct instruction *instruction) {
    describe_clobber(instruction, X86_SCRATCH);
    return X86_SCRATCH;
}

static unsigned scratch_with(struct instruction *instruction, int64_t value) {
    describe_effect(instruction, OPERATION_SET, X86_SCRATCH, constant(value));
    return scratch(instruction);
}

static void copy(struct instruction *instruction, unsigned to, unsigned from) {
    describe_effect(instruction, OPERATION_SET, to, offset_from(from, 0));
}

/* Returns a register that holds the 64-bit rm operand. */
static unsigned read_rm(const struct encoding *encoding, struct instruction *instruction) {
    if (!encoding->has_memory)
        return rm_of(encoding);
    describe_effect(instruction, OPERATION_LOAD, X86_SCRATCH, encoding->memory);
    return scratch(instruction);
}

/* Completes a change to the register that `read_rm` returned. */
static void write_back(const struct encoding *encoding, struct instruction *instruction) {
    if (encoding->has_memory)
        describe_effect(instruction, OPERATION_STORE, X86_SCRATCH, encoding->memory);
}

static bool has_word_operand(const struct encoding *encoding) {
    return encoding->is_64_bit && !encoding->has_odd_address;
}

static void push(struct instruction *instruction, unsigned number) {
    describe_effect(instruction, OPERATION_STORE, number, offset_from(X86_RSP, -WORD));
    describe_add(instruction, X86_RSP, -WORD);
}

static void pop(struct instruction *instruction, unsigned number) {
    describe_effect(instruction, OPERATION_LOAD, number, offset_from(X86_RSP, 0));
    if (number != X86_RSP)
        describe_add(instruction, X86_RSP, WORD);
}

static bool describe_push(const struct encoding *encoding, struct instruction *instruction,
                          unsigned number) {
    if (encoding->is_16_bit)
        describe_add(instruction, X86_RSP, -2);
    else
        push(instruction, number);
    return true;
}

static bool describe_pop(const struct encoding *encoding, struct instruction *instruction,
                         unsigned number) {
    if (encoding->is_16_bit) {
        describe_add(instruction, X86_RSP, 2);
        describe_clobber(instruction, number);
    } else {
        pop(instruction, number);
    }
    return true;
}

static bool describe_push_rm(const struct encoding *encoding, struct instruction *instruction) {
    if (encoding->has_new_destination && !encoding->has_memory) /* push2 */
        push(instruction, x86_64_dwarf_number(encoding->vvvv));
    return describe_push(encoding, instruction,
                         encoding->has_odd_address ? NO_REGISTER : read_rm(encoding, instruction));
}

static bool describe_pop_rm(const struct encoding *encoding, struct instruction *instruction) {
    if (!encoding->has_memory) {
        if (encoding->has_new_destination) /* pop2 */
            pop(instruction, x86_64_dwarf_number(encoding->vvvv));
        return describe_pop(encoding, instruction, rm_of(encoding));
    }
    describe_pop(encoding, instruction, scratch(instruction));
    if (!encoding->is_16_bit && !encoding->has_odd_address)
        write_back(encoding, instruction);
    return true;
}

static bool describe_enter(const struct encoding *encoding, struct instruction *instruction) {
    bool is_nested = encoding->immediate >> 16 != 0;
    if (is_nested || encoding->is_16_bit) {
        describe_clobber(instruction, X86_RSP);
        describe_clobber(instruction, X86_RBP);
        return true;
    }
    push(instruction, X86_RBP);
    copy(instruction, X86_RBP, X86_RSP);
    describe_add(instruction, X86_RSP, -encoding->immediate);
    return true;
}

static bool describe_move(const struct encoding *encoding, struct instruction *instruction) {
    bool to_reg = encoding->opcode & 2;
    if (encoding->has_memory) {
        if (!has_word_operand(encoding))
            return false;
        describe_effect(instruction, to_reg ? OPERATION_LOAD : OPERATION_STORE, reg_of(encoding),
                        encoding->memory);
        return true;
    }
    unsigned to = to_reg ? reg_of(encoding) : rm_of(encoding);
    unsigned from = to_reg ? rm_of(encoding) : reg_of(encoding);
    if (encoding->is_64_bit)
        copy(instruction, to, from);
    else if (!encoding->is_16_bit)
        describe_effect(instruction, OPERATION_AND, to, offset_from(from, UINT32_MAX));
    return !encoding->is_16_bit;
}

static bool describe_move_immediate(const struct encoding *encoding,
                                    struct instruction *instruction) {
    if (encoding->has_memory ? !has_word_operand(encoding) : encoding->is_16_bit)
        return false;
    int64_t value = encoding->is_64_bit ? encoding->immediate : (uint32_t)encoding->immediate;
    describe_effect(instruction, OPERATION_SET,
                    encoding->has_memory ? scratch(instruction) : rm_of(encoding), constant(value));
    write_back(encoding, instruction);
    return true;
}

static bool describe_exchange(const struct encoding *encoding, struct instruction *instruction,
                              unsigned number) {
    if (!has_word_operand(encoding))
        return false;
    if (encoding->has_memory) {
        read_rm(encoding, instruction);
        describe_effect(instruction, OPERATION_STORE, number, encoding->memory);
    } else {
        copy(instruction, scratch(instruction), rm_of(encoding));
        copy(instruction, rm_of(encoding), number);
    }
    copy(instruction, number, X86_SCRATCH);
    return true;
}

static bool describe_with_immediate(const struct encoding *encoding,
                                    struct instruction *instruction, unsigned arithmetic,
                                    int64_t value) {
    if (!has_word_operand(encoding) ||
        (arithmetic != ARITHMETIC_ADD && arithmetic != ARITHMETIC_SUBTRACT &&
         arithmetic != ARITHMETIC_AND))
        return false;
    unsigned number = read_rm(encoding, instruction);
    if (arithmetic == ARITHMETIC_AND)
        describe_effect(instruction, OPERATION_AND, number, offset_from(number, value));
    else
        describe_add(instruction, number, arithmetic == ARITHMETIC_ADD ? value : -value);
    write_back(encoding, instruction);
    return true;
}

static bool describe_add_or_subtract(const struct encoding *encoding,
                                     struct instruction *instruction) {
    if (!has_word_operand(encoding))
        return false;
    bool to_reg = encoding->opcode & 2;
    unsigned rm = read_rm(encoding, instruction);
    unsigned to = to_reg ? reg_of(encoding) : rm;
    struct address operands = {.base = to, .index = to_reg ? rm : reg_of(encoding)};
    bool adds = encoding->opcode >> 3 == ARITHMETIC_ADD;
    describe_effect(instruction, adds ? OPERATION_SET : OPERATION_SUBTRACT, to, operands);
    if (!to_reg)
        write_back(encoding, instruction);
    return true;
}

static bool describe_xor(const struct encoding *encoding, struct instruction *instruction) {
    if (encoding->has_memory || encoding->is_16_bit || encoding->reg != encoding->rm)
        return false;
    describe_effect(instruction, OPERATION_SET, reg_of(encoding), constant(0));
    return true;
}

static bool describe_lea(const struct encoding *encoding, struct instruction *instruction) {
    if (!encoding->has_memory || !has_word_operand(encoding))
        return false;
    describe_effect(instruction, OPERATION_SET, reg_of(encoding), encoding->memory);
    return true;
}

static bool describe_computation(const struct encoding *encoding, struct instruction *instruction) {
    switch (encoding->opcode) {
    case 0x01:
    case 0x03:
    case 0x29:
    case 0x2b:
        return describe_add_or_subtract(encoding, instruction);
    case 0x05:
    case 0x25:
    case 0x2d: {
        struct encoding on_rax = *encoding;
        on_rax.rm = 0;
        return describe_with_immediate(&on_rax, instruction, encoding->opcode >> 3,
                                       encoding->immediate);
    }
    case 0x31:
    case 0x33:
        return describe_xor(encoding, instruction);
    case 0x81:
    case 0x83:
        return describe_with_immediate(encoding, instruction, encoding->group, encoding->immediate);
    case 0x87:
        return describe_exchange(encoding, instruction, reg_of(encoding));
    case 0x89:
    case 0x8b:
        return describe_move(encoding, instruction);
    case 0x8d:
        return describe_lea(encoding, instruction);
    case 0x90 ... 0x97:
        return encoding->rm != 0 && describe_exchange(encoding, instruction, X86_RAX);
    case 0xb8 ... 0xbf:
        return describe_move_immediate(encoding, instruction);
    case 0xc7:
        return encoding->group == 0 && describe_move_immediate(encoding, instruction);
    case 0xff: /* inc, dec */
        return encoding->group < 2 && describe_with_immediate(encoding, instruction, ARITHMETIC_ADD,
                                                              encoding->group == 0 ? 1 : -1);
    default:
        return false;
    }
}

static bool describe_stack_use(const struct encoding *encoding, struct instruction *instruction) {
    switch (encoding->map << 8 | encoding->opcode) {
    case 0x50 ... 0x57:
        return describe_push(encoding, instruction, rm_of(encoding));
    case 0x58 ... 0x5f:
        return describe_pop(encoding, instruction, rm_of(encoding));
    case 0x68:
    case 0x6a:
        return describe_push(encoding, instruction, scratch_with(instruction, encoding->immediate));
    case 0x8f:
        return describe_pop_rm(encoding, instruction);
    case 0x9c: /* flags, fs and gs */
    case MAP_0F << 8 | 0xa0:
    case MAP_0F << 8 | 0xa8:
        return describe_push(encoding, instruction, NO_REGISTER);
    case 0x9d:
    case MAP_0F << 8 | 0xa1:
    case MAP_0F << 8 | 0xa9:
        return describe_pop(encoding, instruction, NO_REGISTER);
    case 0xc8:
        return describe_enter(encoding, instruction);
    case 0xc9: /* leave */
        copy(instruction, X86_RSP, X86_RBP);
        return describe_pop(encoding, instruction, X86_RBP);
    case 0xff:
        return encoding->group == 6 && describe_push_rm(encoding, instruction);
    default:
        return false;
    }
}

static void describe_indirect(const struct encoding *encoding, struct instruction *instruction) {
    if (encoding->group == 2 || encoding->group == 4) {
        instruction->flow = encoding->group == 2 ? FLOW_CALL : FLOW_JUMP_INDIRECT;
        instruction->target_register = encoding->has_memory ? NO_REGISTER : rm_of(encoding);
    } else if (encoding->group == 3 || encoding->group == 5) { /* to another segment */
        instruction->flow = FLOW_TRAP;
    }
}

static void describe_control(const struct encoding *encoding, uintptr_t next,
                             struct instruction *instruction) {
    uintptr_t target = next + encoding->immediate;
    switch (encoding->map << 8 | encoding->opcode) {
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
    case (MAP_0F << 8 | 0x80)...(MAP_0F << 8 | 0x8f):
        describe_flow(instruction, FLOW_BRANCH, target);
        break;
    case 0xa1: /* jmpabs */
        if (encoding->has_rex2)
            describe_flow(instruction, FLOW_JUMP, encoding->immediate);
        break;
    case 0xc3:
        instruction->flow = FLOW_RETURN;
        break;
    case 0xc7: /* xbegin */
        if (encoding->group == 7)
            describe_flow(instruction, FLOW_BRANCH, target);
        break;
    case 0xe8: /* A call of the next instruction never returns: it is a way to push the pc. */
        if (target == next)
            push(instruction, scratch_with(instruction, (int64_t)next));
        else
            describe_flow(instruction, FLOW_CALL, target);
        break;
    case 0xe9:
    case 0xeb:
        describe_flow(instruction, FLOW_JUMP, target);
        break;
    case 0xff:
        describe_indirect(encoding, instruction);
        break;
    case 0xc2: /* returns that pop more than an address, which 64-bit code has no use for */
    case 0xca:
    case 0xcb:
    case 0xcf:
    case 0xcc: /* int3, int1, hlt, ud2, ud1, ud0 */
    case 0xf1:
    case 0xf4:
    case MAP_0F << 8 | 0x0b:
    case MAP_0F << 8 | 0xb9:
    case MAP_0F << 8 | 0xff:
        instruction->flow = FLOW_TRAP;
        break;
    default:
        break;
    }
}

static void describe_overwrites(const struct encoding *encoding, struct instruction *instruction) {
    instruction->clobbered |= x86_64_registers_written(encoding);
    /* EVEX scales a short displacement, so `memory` may be off there. */
    if (encoding->has_memory && has_word_operand(encoding) && !encoding->has_vex &&
        x86_64_writes_rm(encoding))
        describe_effect(instruction, OPERATION_STORE, NO_REGISTER, encoding->memory);
}

HOT_CODE bool x86_64_decode(const uint8_t *bytes, uintptr_t pc, struct instruction *instruction) {
    struct encoding encoding;
    if (!x86_64_parse(bytes, pc, &encoding))
        return false;
    bool is_primary = encoding.map == MAP_PRIMARY;
    if (is_primary && encoding.opcode == 0x8f && encoding.group != 0) /* AMD's retired XOP */
        return false;

    describe_start(instruction, encoding.length);
    if (is_primary && !encoding.has_vex && describe_computation(&encoding, instruction))
        return true;
    if (describe_stack_use(&encoding, instruction))
        return true;
    describe_overwrites(&encoding, instruction);
    describe_control(&encoding, pc + encoding.length, instruction);
    return true;
}

/* The length of `call r/m` without its prefixes, from its ModRM byte and the byte after that. */
static unsigned indirect_call_length(unsigned modrm, unsigned sib) {
    unsigned mode = modrm >> 6;
    if (mode == 3)
        return 2;
    bool has_sib = (modrm & 7) == 4;
    bool has_no_base = mode == 0 && ((has_sib ? sib : modrm) & 7) == 5;
    return 2 + has_sib + (mode == 2 || has_no_base ? 4 : mode);
}

bool x86_64_ends_in_call(const uint8_t *end) {
    if (end[-5] == 0xe8)
        return true;
    for (unsigned length = 2; length <= 7; length++) {
        const uint8_t *start = end - length;
        if (start[0] == 0xff && (start[1] >> 3 & 7) == 2 &&
            indirect_call_length(start[1], length > 2 ? start[2] : 0) == length)
            return true;
    }
    return false;
}
