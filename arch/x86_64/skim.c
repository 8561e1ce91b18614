/* Passes the common instructions knowing little more than their lengths, and of the rest knows only
 * those that build and pop a frame. A handler runs cold, where this is several times quicker than
 * the whole decoder. */
#include "arch/x86_64/x86_64.h"

#include <string.h>

/* An opcode that is not listed needs a closer look. */
enum shape {
    IMMEDIATE_BYTES = 7,
    IMMEDIATE_8 = 1,
    IMMEDIATE_32 = 4, /* of 16 bits with an operand-size prefix */
    IMMEDIATE_64 = 8, /* with REX.W */
    IF_TEST = 16,     /* only `test`, the first in its group, has the immediate */
    HAS_RM = 32,
    HAS_REG = 64,
    PLAIN = 128,
    GROUP = PLAIN | HAS_RM,
    MODRM = GROUP | HAS_REG,
};

#define ARITHMETIC(first)                                                                          \
    [(first)...(first) + 3] = MODRM, [(first) + 4] = PLAIN | IMMEDIATE_8,                          \
                         [(first) + 5] = PLAIN | IMMEDIATE_32

static const uint8_t primary_shapes[256] = {
    ARITHMETIC(0x00),
    ARITHMETIC(0x08),
    ARITHMETIC(0x10),
    ARITHMETIC(0x18),
    ARITHMETIC(0x20),
    ARITHMETIC(0x28),
    ARITHMETIC(0x30),
    ARITHMETIC(0x38),
    [0x63] = MODRM,
    [0x69] = MODRM | IMMEDIATE_32,
    [0x6b] = MODRM | IMMEDIATE_8,
    [0x70 ... 0x7f] = PLAIN | IMMEDIATE_8,
    [0x80] = GROUP | IMMEDIATE_8,
    [0x81] = GROUP | IMMEDIATE_32,
    [0x83] = GROUP | IMMEDIATE_8,
    [0x84 ... 0x8b] = MODRM,
    [0x8d] = MODRM,
    [0x90] = PLAIN,
    [0x98 ... 0x99] = PLAIN,
    [0xa8] = PLAIN | IMMEDIATE_8,
    [0xa9] = PLAIN | IMMEDIATE_32,
    [0xaa ... 0xab] = PLAIN,
    [0xb8 ... 0xbb] = PLAIN | IMMEDIATE_32 | IMMEDIATE_64,
    [0xbd ... 0xbf] = PLAIN | IMMEDIATE_32 | IMMEDIATE_64,
    [0xc0 ... 0xc1] = GROUP | IMMEDIATE_8,
    [0xc6] = GROUP | IMMEDIATE_8,
    [0xc7] = GROUP | IMMEDIATE_32,
    [0xd0 ... 0xd3] = GROUP,
    [0xf6] = GROUP | IMMEDIATE_8 | IF_TEST,
    [0xf7] = GROUP | IMMEDIATE_32 | IF_TEST,
    [0xfe ... 0xff] = GROUP,
};

static const uint8_t shapes_0f[256] = {
    [0x0d] = GROUP,
    [0x10 ... 0x17] = MODRM,
    [0x18] = GROUP,
    [0x1f] = GROUP,
    [0x28 ... 0x2f] = MODRM,
    [0x40 ... 0x6f] = MODRM,
    [0x70 ... 0x73] = MODRM | IMMEDIATE_8,
    [0x74 ... 0x76] = MODRM,
    [0x77] = PLAIN,
    [0x7e ... 0x7f] = MODRM,
    [0x80 ... 0x8f] = PLAIN | IMMEDIATE_32,
    [0x90 ... 0x9f] = MODRM,
    [0xaf ... 0xb1] = MODRM,
    [0xb6 ... 0xb8] = MODRM,
    [0xbc ... 0xc1] = MODRM,
    [0xd0 ... 0xfe] = MODRM,
};

enum {
    REX_B = 1,
    REX_R = 4,
    REX_W = 8,
    SP_FIELD = 4,
    WORD = 8,
    RECORD = 2 * WORD,
};

struct opcode {
    unsigned shape;
    unsigned rex;
    bool is_16_bit;
    bool is_last_group; /* besides inc and dec, it holds calls, jumps and a push */
};

static inline int32_t read_32(const uint8_t *at) {
    int32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline const uint8_t *read_opcode(const uint8_t *at, struct opcode *opcode) {
    *opcode = (struct opcode){.is_16_bit = *at == 0x66};
    for (int padding = 0; padding < 2; padding++)
        at += *at == 0x66 && at[1] == 0x66;
    at += *at == 0x66 || *at == 0xf0 || (*at & 0xfe) == 0xf2;
    if ((*at & 0xfe) == 0xc4) {
        bool is_long = *at == 0xc4;
        opcode->is_16_bit = false;
        opcode->rex = ~at[1] >> 5 & (is_long ? REX_R | REX_B : REX_R);
        opcode->shape = !is_long || (at[1] & 0x1f) == 1 ? shapes_0f[at[2 + is_long]] : 0;
        return at + 3 + is_long;
    }
    bool has_rex = (*at & 0xf0) == 0x40;
    opcode->rex = has_rex ? *at : 0;
    at += has_rex;
    bool is_escaped = *at == 0x0f;
    opcode->is_last_group = *at == 0xff;
    opcode->is_16_bit &= !is_escaped; /* a branch keeps its 32 bits */
    at += is_escaped;
    opcode->shape = (is_escaped ? shapes_0f : primary_shapes)[*at];
    return at + 1;
}

/* NULL if it names the stack pointer, or the two words that end the frame. */
static inline const uint8_t *pass_operands(const uint8_t *at, const struct opcode *opcode,
                                           uint32_t frame_size) {
    unsigned mode = at[0] >> 6, reg = at[0] >> 3 & 7, rm = at[0] & 7;
    bool has_sib = mode != 3 && rm == SP_FIELD;
    unsigned base = has_sib ? at[1] & 7 : rm;
    at += 1 + has_sib;
    if (UNLIKELY(((opcode->shape & HAS_REG) != 0) & (reg == SP_FIELD) & !(opcode->rex & REX_R)))
        return NULL;
    if (base == SP_FIELD && !(opcode->rex & REX_B)) {
        int32_t offset = mode == 2 ? read_32(at) : mode == 1 ? (int8_t)*at : 0;
        if (mode == 3 || (uint32_t)offset - (frame_size - RECORD) < RECORD)
            return NULL;
    }
    return at + (mode == 1) + 4 * ((mode == 2) | ((mode == 0) & (base == 5)));
}

static inline unsigned immediate_size(const struct opcode *opcode, unsigned group) {
    unsigned size = opcode->shape & IMMEDIATE_BYTES;
    if (UNLIKELY((opcode->shape & IF_TEST) && group >= 2))
        return 0;
    if (opcode->rex & REX_W)
        return opcode->shape & IMMEDIATE_64 ? 8 : size;
    return UNLIKELY(opcode->is_16_bit && size == IMMEDIATE_32) ? 2 : size;
}

static void note_fp(struct skim *skim, enum skimmed_fp use, uintptr_t slot) {
    if (skim->fp == FP_UNTOUCHED) {
        skim->fp = use;
        skim->fp_slot = slot;
    }
}

/* Returns the instruction's length, or 0 if it is none of these. */
static unsigned pass_frame_change(const uint8_t *at, struct skim *skim) {
    enum {
        PUSH_FP = 0x55,
        POP_FP = 0x5d,
        /* The first three bytes, in memory's order. */
        ADD_SP_8 = 0xc48348,
        ADD_SP_32 = 0xc48148,
        SUBTRACT_SP_8 = 0xec8348,
        SUBTRACT_SP_32 = 0xec8148,
        STORE_FP_8 = 0x6c8948,
        STORE_FP_32 = 0xac8948,
        POLL_8 = 0x673b49, /* cmp rsp, [r15 + offset] */
        POLL_32 = 0xa73b49,
        JUST_SP = 0x24, /* as a SIB byte */
    };
    if (*at == PUSH_FP || *at == POP_FP) {
        bool is_push = *at == PUSH_FP;
        note_fp(skim, is_push ? FP_TO_BE_SAVED : FP_TO_BE_RESTORED,
                skim->sp - (is_push ? WORD : 0));
        skim->sp += is_push ? -WORD : WORD;
        return 1;
    }
    unsigned start = at[0] | at[1] << 8 | at[2] << 16;
    bool is_short =
        start == ADD_SP_8 || start == SUBTRACT_SP_8 || start == STORE_FP_8 || start == POLL_8;
    bool is_store = start == STORE_FP_8 || start == STORE_FP_32;
    int64_t operand = is_short ? (int8_t)at[3 + is_store] : read_32(at + 3 + is_store);
    if (start == ADD_SP_8 || start == ADD_SP_32)
        skim->sp += operand;
    else if (start == SUBTRACT_SP_8 || start == SUBTRACT_SP_32)
        skim->sp -= operand;
    else if (is_store && at[3] == JUST_SP)
        note_fp(skim, FP_TO_BE_SAVED, skim->sp + operand);
    else if (start != POLL_8 && start != POLL_32)
        return 0;
    return 3 + is_store + (is_short ? 1 : 4);
}

static enum skim_stop transfer_control(const uint8_t *at, struct skim *skim) {
    switch (*at) {
    case 0xc3:
        return SKIM_AT_RETURN;
    case 0xe8: /* A call of the next instruction is a way to push the pc. */
        skim->pc += 5;
        return read_32(at + 1) ? SKIM_AFTER_CALL : SKIM_GIVES_UP;
    case 0xe9:
        skim->pc += 5 + (int64_t)read_32(at + 1);
        return SKIM_GOES_ON;
    case 0xeb:
        skim->pc += 2 + (int8_t)at[1];
        return SKIM_GOES_ON;
    default:
        return SKIM_GIVES_UP;
    }
}

HOT_CODE enum skim_stop x86_64_skim(const uint8_t *bytes, size_t size, struct skim *skim) {
    enum {
        CALL_IN_LAST_GROUP = 2
    };
    const uint8_t *next = bytes;
    bool is_call = false;
    while (next < bytes + size && !is_call) {
        struct opcode opcode;
        const uint8_t *at = read_opcode(next, &opcode);
        unsigned group = *at >> 3 & 7;
        if (opcode.shape & HAS_RM)
            at = pass_operands(at, &opcode, skim->frame_size);
        if (LIKELY(opcode.shape && at && !(opcode.is_last_group && group > CALL_IN_LAST_GROUP))) {
            next = at + immediate_size(&opcode, group);
            is_call = opcode.is_last_group && group == CALL_IN_LAST_GROUP;
            continue;
        }
        unsigned length = pass_frame_change(next, skim);
        if (length == 0) {
            skim->pc += next - bytes;
            return transfer_control(next, skim);
        }
        next += length;
    }
    skim->pc += next - bytes;
    return is_call ? SKIM_AFTER_CALL : SKIM_GOES_ON;
}
