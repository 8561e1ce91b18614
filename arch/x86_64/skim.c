/* Passes the common instructions that leave the frame alone, knowing little more than their
 * lengths. A handler runs cold, where this is several times quicker than the whole decoder. */
#include "arch/x86_64/x86_64.h"

#include <string.h>

/* An opcode that is not listed ends the skim. */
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
    RECORD = 16,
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
    at += *at == 0x66 && at[1] == 0x66; /* padding */
    at += *at == 0x66 || *at == 0xf0 || (*at & 0xfe) == 0xf2;
    if ((*at & 0xfe) == 0xc4) {
        bool is_long = *at == 0xc4;
        opcode->rex = ~at[1] >> 5 & (is_long ? REX_R | REX_B : REX_R);
        opcode->shape = !is_long || (at[1] & 0x1f) == 1 ? shapes_0f[at[2 + is_long]] : 0;
        return at + 3 + is_long;
    }
    bool has_rex = (*at & 0xf0) == 0x40;
    opcode->rex = has_rex ? *at : 0;
    at += has_rex;
    bool is_escaped = *at == 0x0f;
    opcode->is_last_group = *at == 0xff;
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

/* `add rsp, size` and then `pop rbp`. */
static bool is_epilogue(const uint8_t *at, uint32_t frame_size) {
    if (at[0] != 0x48 || at[2] != 0xc4)
        return false;
    int64_t size = (int64_t)frame_size - RECORD;
    return at[1] == 0x83 ? (int8_t)at[3] == size && at[4] == 0x5d
                         : at[1] == 0x81 && read_32(at + 3) == size && at[7] == 0x5d;
}

static struct skim stop_at(const uint8_t *at, int64_t passed, uint32_t frame_size) {
    switch (*at) {
    case 0xe8:
        return (struct skim){read_32(at + 1) ? SKIM_AFTER_CALL : SKIM_GIVES_UP, passed + 5};
    case 0xe9:
        return (struct skim){SKIM_GOES_ON, passed + 5 + read_32(at + 1)};
    case 0xeb:
        return (struct skim){SKIM_GOES_ON, passed + 2 + (int8_t)at[1]};
    default:
        return (struct skim){is_epilogue(at, frame_size) ? SKIM_AT_EPILOGUE : SKIM_GIVES_UP,
                             passed};
    }
}

struct skim x86_64_skim(const uint8_t *bytes, size_t size, uint32_t frame_size) {
    enum {
        CALL_IN_LAST_GROUP = 2
    };
    const uint8_t *start = bytes;
    while (start < bytes + size) {
        struct opcode opcode;
        const uint8_t *at = read_opcode(start, &opcode);
        unsigned group = *at >> 3 & 7;
        if (opcode.shape & HAS_RM)
            at = pass_operands(at, &opcode, frame_size);
        if (UNLIKELY(!opcode.shape || !at || (opcode.is_last_group && group > CALL_IN_LAST_GROUP)))
            return stop_at(start, start - bytes, frame_size);
        start = at + immediate_size(&opcode, group);
        if (UNLIKELY(opcode.is_last_group && group == CALL_IN_LAST_GROUP))
            return (struct skim){SKIM_AFTER_CALL, start - bytes};
    }
    return (struct skim){SKIM_GOES_ON, start - bytes};
}
