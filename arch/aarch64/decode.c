/* What AArch64 instructions do, by the classes of Arm's manual. Loads and stores are in memory.c.
 * Signing and authenticating change nothing here, since every user of an address strips it. */
#include "arch/aarch64/encoding.h"

enum {
    INSTRUCTION_SIZE = 4
};

struct pattern {
    uint32_t mask;
    uint32_t value;
};

/* The vector and floating-point instructions whose result goes to a general register. */
static const struct pattern general_results[] = {
    {0x5f26fc00, 0x1e200000}, /* fcvtn, fcvtp, fcvtm, fcvtz */
    {0x5f26fc00, 0x1e240000}, /* fcvta */
    {0x5f27fc00, 0x1e260000}, /* fmov, fjcvtzs */
    {0x5f260000, 0x1e000000}, /* fcvtz to fixed point */
    {0xbfe0ec00, 0x0e002c00}, /* smov, umov */
    {0xffa0f000, 0x04a05000}, /* rdvl */
    {0xff20e000, 0x0420e000}, /* cnt, inc and dec by elements */
    {0xff38c000, 0x25208000}, /* cntp */
    {0xff38f800, 0x25288800}, /* inc and dec by predicate */
    {0xff2ee000, 0x0520a000}, /* last, clast */
};

static const struct pattern add_vector_length = {0xffa0f000, 0x04205000};
static const struct pattern direct_call = {0xfc000000, 0x94000000};
static const struct pattern indirect_call = {0xfefff000, 0xd63f0000};
static const struct pattern pointer_authentication = {0xffff0000, 0xdac10000};
static const struct pattern insert_tag = {0xffe0fc00, 0x9ac01000};

static bool matches(uint32_t word, struct pattern pattern) {
    return (word & pattern.mask) == pattern.value;
}

static bool is_64_bit(uint32_t word) {
    return flag(word, 31);
}

static uint64_t width_mask(uint32_t word) {
    return is_64_bit(word) ? UINT64_MAX : UINT32_MAX;
}

/* Of arithmetic, only the forms that leave the flags alone can write sp. */
static unsigned result_or_sp(uint32_t word, bool sets_flags) {
    return sets_flags ? register_or_zero(word, FIELD_D) : register_or_sp(word, FIELD_D);
}

static void clobber_result(uint32_t word, struct instruction *instruction) {
    describe_clobber(instruction, register_or_zero(word, FIELD_D));
}

static void describe_adr(uint32_t word, uintptr_t pc, struct instruction *instruction) {
    int64_t offset = signed_field(word, 23, 5) * 4 + field(word, 30, 29);
    /* adrp counts in units of 4 KiB, whatever the size of a page. */
    uintptr_t address = flag(word, 31) ? (pc & ~(uintptr_t)0xfff) + offset * 0x1000 : pc + offset;
    describe_effect(instruction, OPERATION_SET, register_or_zero(word, FIELD_D),
                    constant((int64_t)address));
}

static void describe_add_immediate(uint32_t word, struct instruction *instruction) {
    unsigned result = result_or_sp(word, flag(word, 29));
    int64_t amount = (int64_t)field(word, 21, 10) << (flag(word, 22) ? 12 : 0);
    if (is_64_bit(word))
        describe_effect(
            instruction, OPERATION_SET, result,
            offset_from(register_or_sp(word, FIELD_N), flag(word, 30) ? -amount : amount));
    else
        describe_clobber(instruction, result);
}

/* A logical immediate is a run of ones, rotated within an element that repeats. */
static uint64_t logical_immediate(uint32_t word) {
    unsigned length = field(word, 15, 10);
    unsigned size = 1u << (31 - __builtin_clz(flag(word, 22) << 6 | (~length & 0x3f) | 1));
    uint64_t value = UINT64_MAX >> (63 - (length & (size - 1)));
    for (unsigned filled = size; filled < 64; filled *= 2)
        value |= value << filled;
    unsigned rotation = field(word, 21, 16);
    return (value >> rotation | value << (-rotation & 63)) & width_mask(word);
}

static void describe_logical_immediate(uint32_t word, struct instruction *instruction) {
    enum {
        AND,
        OR,
        XOR,
        AND_WITH_FLAGS
    } operation = field(word, 30, 29);
    unsigned result = result_or_sp(word, operation == AND_WITH_FLAGS);
    struct address operands =
        offset_from(register_or_zero(word, FIELD_N), (int64_t)logical_immediate(word));
    if (operation == AND || operation == AND_WITH_FLAGS)
        describe_effect(instruction, OPERATION_AND, result, operands);
    else if (operands.base == NO_REGISTER)
        describe_effect(instruction, OPERATION_SET, result, operands);
    else
        describe_clobber(instruction, result);
}

static void describe_move_wide(uint32_t word, struct instruction *instruction) {
    unsigned result = register_or_zero(word, FIELD_D);
    unsigned shift = field(word, 22, 21) * 16;
    uint64_t value = (uint64_t)field(word, 20, 5) << shift;
    if (field(word, 30, 29) == 3) { /* movk */
        uint64_t kept = ~(UINT64_C(0xffff) << shift) & width_mask(word);
        describe_effect(instruction, OPERATION_AND, result, offset_from(result, (int64_t)kept));
        describe_add(instruction, result, (int64_t)value);
    } else { /* movz, movn */
        value = (flag(word, 30) ? value : ~value) & width_mask(word);
        describe_effect(instruction, OPERATION_SET, result, constant((int64_t)value));
    }
}

static void describe_with_immediate(uint32_t word, uintptr_t pc, struct instruction *instruction) {
    switch (field(word, 25, 23)) {
    case 0:
    case 1:
        describe_adr(word, pc, instruction);
        break;
    case 2:
        describe_add_immediate(word, instruction);
        break;
    case 3: /* addg and subg, or min and max */
        describe_clobber(instruction, result_or_sp(word, flag(word, 22)));
        break;
    case 4:
        describe_logical_immediate(word, instruction);
        break;
    case 5:
        describe_move_wide(word, instruction);
        break;
    default:
        clobber_result(word, instruction);
    }
}

static void describe_logical(uint32_t word, struct instruction *instruction) {
    static const struct pattern move = {0x7fe0ffe0, 0x2a0003e0};
    unsigned result = register_or_zero(word, FIELD_D);
    unsigned source = register_or_zero(word, FIELD_M);
    if (!matches(word, move))
        describe_clobber(instruction, result);
    else if (is_64_bit(word))
        describe_effect(instruction, OPERATION_SET, result, offset_from(source, 0));
    else
        describe_effect(instruction, OPERATION_AND, result, offset_from(source, UINT32_MAX));
}

static enum operation add_or_subtract(uint32_t word) {
    return flag(word, 30) ? OPERATION_SUBTRACT : OPERATION_SET;
}

static void describe_add_shifted(uint32_t word, struct instruction *instruction) {
    struct address operands = {register_or_zero(word, FIELD_N), register_or_zero(word, FIELD_M),
                               field(word, 15, 10), 0};
    bool shifts_left = field(word, 23, 22) == 0;
    if (is_64_bit(word) && shifts_left)
        describe_effect(instruction, add_or_subtract(word), register_or_zero(word, FIELD_D),
                        operands);
    else
        clobber_result(word, instruction);
}

static void describe_add_extended(uint32_t word, struct instruction *instruction) {
    unsigned result = result_or_sp(word, flag(word, 29));
    struct address operands = {register_or_sp(word, FIELD_N), register_or_zero(word, FIELD_M),
                               field(word, 12, 10), 0};
    unsigned index_bits = 8u << field(word, 14, 13);
    bool is_signed = flag(word, 15);
    if (!is_64_bit(word) || (index_bits < 64 && (is_signed || result == operands.base))) {
        describe_clobber(instruction, result);
        return;
    }
    if (index_bits < 64) { /* The result register is free to hold the index meanwhile. */
        describe_effect(instruction, OPERATION_AND, result,
                        offset_from(operands.index, (INT64_C(1) << index_bits) - 1));
        operands.index = result;
    }
    describe_effect(instruction, add_or_subtract(word), result, operands);
}

static bool sets_only_flags(uint32_t word) {
    unsigned kind = field(word, 24, 21);
    return kind == 2 || (kind == 0 && field(word, 15, 10) != 0 && flag(word, 29));
}

static void describe_with_registers(uint32_t word, struct instruction *instruction) {
    if (flag(word, 28)) {
        if (!sets_only_flags(word) && !matches(word, pointer_authentication))
            describe_clobber(instruction, result_or_sp(word, !matches(word, insert_tag)));
    } else if (!flag(word, 24)) {
        describe_logical(word, instruction);
    } else if (flag(word, 21)) {
        describe_add_extended(word, instruction);
    } else {
        describe_add_shifted(word, instruction);
    }
}

static void describe_call(uintptr_t target, struct instruction *instruction) {
    describe_flow(instruction, FLOW_CALL, target);
    describe_clobber(instruction, AARCH64_LR);
}

static void describe_indirect(uint32_t word, struct instruction *instruction) {
    unsigned target = register_or_zero(word, FIELD_N);
    unsigned kind = field(word, 23, 21);
    bool authenticates = flag(word, 11);
    if (kind > 2) {
        instruction->flow = FLOW_TRAP;
    } else if (kind == 2 && (target == AARCH64_LR || authenticates)) {
        instruction->flow = FLOW_RETURN;
    } else {
        instruction->target_register = target;
        if (kind == 1)
            describe_call(0, instruction);
        else
            instruction->flow = FLOW_JUMP_INDIRECT;
    }
}

static void describe_system(uint32_t word, struct instruction *instruction) {
    static const struct pattern system_call = {0xffe0001f, 0xd4000001};
    if (matches(word, system_call))
        describe_clobber(instruction, 0);
    else if (!flag(word, 24)) /* brk, hlt, and dcps, with which HotSpot stops */
        instruction->flow = FLOW_TRAP;
    else if (flag(word, 21)) /* mrs */
        clobber_result(word, instruction);
}

static void describe_control(uint32_t word, uintptr_t pc, struct instruction *instruction) {
    uintptr_t near_target = pc + signed_field(word, 23, 5) * INSTRUCTION_SIZE;
    uintptr_t far_target = pc + signed_field(word, 25, 0) * INSTRUCTION_SIZE;
    switch (field(word, 31, 29)) {
    case 0:
        describe_flow(instruction, FLOW_JUMP, far_target);
        break;
    case 4:
        describe_call(far_target, instruction);
        break;
    case 1:
    case 5: /* tbz, cbz */
        describe_flow(instruction, FLOW_BRANCH,
                      flag(word, 25) ? pc + signed_field(word, 18, 5) * INSTRUCTION_SIZE
                                     : near_target);
        break;
    case 2: /* The last two conditions always hold. */
        describe_flow(instruction, field(word, 3, 1) == 7 ? FLOW_JUMP : FLOW_BRANCH, near_target);
        break;
    case 6:
        if (flag(word, 25))
            describe_indirect(word, instruction);
        else
            describe_system(word, instruction);
        break;
    default:
        instruction->flow = FLOW_TRAP;
    }
}

static void describe_vector(uint32_t word, struct instruction *instruction) {
    if (matches(word, add_vector_length))
        describe_clobber(instruction, register_or_sp(word, FIELD_D));
    for (size_t i = 0; i < COUNT_OF(general_results); i++)
        if (matches(word, general_results[i]))
            clobber_result(word, instruction);
}

static uint32_t word_at(const uint8_t *bytes) {
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

bool aarch64_decode(const uint8_t *bytes, uintptr_t pc, struct instruction *instruction) {
    uint32_t word = word_at(bytes);
    describe_start(instruction, INSTRUCTION_SIZE);
    switch (field(word, 28, 25)) {
    case 0x0: /* udf, or a matrix instruction */
        if (!flag(word, 31))
            instruction->flow = FLOW_TRAP;
        break;
    case 0x1:
    case 0x3:
        return false;
    case 0x2:
    case 0x7:
    case 0xf:
        describe_vector(word, instruction);
        break;
    case 0x5:
    case 0xd:
        describe_with_registers(word, instruction);
        break;
    case 0x8:
    case 0x9:
        describe_with_immediate(word, pc, instruction);
        break;
    case 0xa:
    case 0xb:
        describe_control(word, pc, instruction);
        break;
    default:
        aarch64_describe_memory(word, pc, instruction);
    }
    return pc % INSTRUCTION_SIZE == 0;
}

bool aarch64_ends_in_call(const uint8_t *end) {
    uint32_t word = word_at(end - INSTRUCTION_SIZE);
    return matches(word, direct_call) || matches(word, indirect_call);
}
