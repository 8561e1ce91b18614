#include "arch/x86_64/encoding.h"

enum {
    LONGEST_ENCODING = 15
};

/* What follows each opcode. A capital letter means a ModRM byte, then the same immediate.
 *   .  nothing     b  8 bits     z  16 or 32 bits        a  an address
 *   M  ModRM       w  16 bits    v  16, 32 or 64 bits    e  enter's 24 bits
 *   -  no opcode   d  32 bits    T, U  as B and Z for test, else as M */
static const char primary_shapes[] = "MMMMbz--MMMMbz--"  /* 00 */
                                     "MMMMbz--MMMMbz--"  /* 10 */
                                     "MMMMbz--MMMMbz--"  /* 20 */
                                     "MMMMbz--MMMMbz--"  /* 30 */
                                     "----------------"  /* 40 */
                                     "................"  /* 50 */
                                     "---M----zZbB...."  /* 60 */
                                     "bbbbbbbbbbbbbbbb"  /* 70 */
                                     "BZ-BMMMMMMMMMMMM"  /* 80 */
                                     "..........-....."  /* 90 */
                                     "aaaa....bz......"  /* a0 */
                                     "bbbbbbbbvvvvvvvv"  /* b0 */
                                     "BBw.--BZe.w..b-."  /* c0 */
                                     "MMMM---.MMMMMMMM"  /* d0 */
                                     "bbbbbbbbdd-b...."  /* e0 */
                                     "-.--..TU......MM"; /* f0 */

static const char shapes_0f[] = "MMMM-.....-.-M.B"  /* 00 */
                                "MMMMMMMMMMMMMMMM"  /* 10 */
                                "MMMM----MMMMMMMM"  /* 20 */
                                "......-.--------"  /* 30 */
                                "MMMMMMMMMMMMMMMM"  /* 40 */
                                "MMMMMMMMMMMMMMMM"  /* 50 */
                                "MMMMMMMMMMMMMMMM"  /* 60 */
                                "BBBBMMM.MMMMMMMM"  /* 70 */
                                "dddddddddddddddd"  /* 80 */
                                "MMMMMMMMMMMMMMMM"  /* 90 */
                                "...MBM--...MBMMM"  /* a0 */
                                "MMMMMMMMMMBMMMMM"  /* b0 */
                                "MMBMBBBM........"  /* c0 */
                                "MMMMMMMMMMMMMMMM"  /* d0 */
                                "MMMMMMMMMMMMMMMM"  /* e0 */
                                "MMMMMMMMMMMMMMMM"; /* f0 */

struct parser {
    const uint8_t *bytes;
    unsigned at;
    /* What prefixes add to the three-bit register fields. */
    unsigned high_reg;
    unsigned high_index;
    unsigned high_base;
    bool has_short_address;
    bool is_pc_relative;
};

static unsigned next_byte(struct parser *parser) {
    unsigned at = parser->at++;
    return at < LONGEST_ENCODING ? parser->bytes[at] : 0;
}

static int64_t next_signed(struct parser *parser, unsigned size) {
    if (size == 0)
        return 0;
    uint64_t value = 0;
    for (unsigned i = 0; i < size; i++)
        value |= (uint64_t)next_byte(parser) << 8 * i;
    unsigned unused = 64 - 8 * size;
    return (int64_t)(value << unused) >> unused;
}

static unsigned weigh_bit(unsigned byte, unsigned position, unsigned weight) {
    return (byte >> position & 1) * weight;
}

static bool take_legacy_prefix(struct parser *parser, struct encoding *encoding, unsigned byte) {
    switch (byte) {
    case 0x66:
        encoding->is_16_bit = true;
        if (encoding->selector == SELECTOR_NONE)
            encoding->selector = SELECTOR_66;
        return true;
    case 0xf2:
    case 0xf3:
        encoding->selector = byte == 0xf2 ? SELECTOR_F2 : SELECTOR_F3;
        return true;
    case 0x64:
    case 0x65:
    case 0x67:
        parser->has_short_address |= byte == 0x67;
        encoding->has_odd_address = true;
        return true;
    default:
        return byte == 0xf0 || (byte & 0xe7) == 0x26;
    }
}

static void take_rex(struct parser *parser, struct encoding *encoding, unsigned byte) {
    encoding->has_rex = true;
    encoding->is_64_bit = byte & 8;
    parser->high_reg = weigh_bit(byte, 2, 8);
    parser->high_index = weigh_bit(byte, 1, 8);
    parser->high_base = weigh_bit(byte, 0, 8);
}

static void parse_rex2(struct parser *parser, struct encoding *encoding) {
    unsigned byte = next_byte(parser);
    take_rex(parser, encoding, byte);
    encoding->has_rex2 = true;
    encoding->map = byte >> 7;
    parser->high_reg += weigh_bit(byte, 6, 16);
    parser->high_index += weigh_bit(byte, 5, 16);
    parser->high_base += weigh_bit(byte, 4, 16);
}

/* The two bytes that the long form of VEX and EVEX have in common. */
static void take_vex(struct parser *parser, struct encoding *encoding, unsigned first,
                     unsigned second) {
    take_rex(parser, encoding, (~first >> 5 & 7) | weigh_bit(second, 7, 8));
    encoding->has_vex = true;
    encoding->map = first & 7;
    encoding->vvvv = ~second >> 3 & 15;
    encoding->selector = second & 3;
    encoding->is_16_bit = encoding->selector == SELECTOR_66;
}

static void parse_evex(struct parser *parser, struct encoding *encoding) {
    unsigned first = next_byte(parser);
    unsigned second = next_byte(parser);
    unsigned third = next_byte(parser);
    take_vex(parser, encoding, first, second);
    parser->high_reg += weigh_bit(~first, 4, 16);
    parser->high_base += weigh_bit(first, 3, 16);
    parser->high_index += weigh_bit(~second, 2, 16);
    encoding->vvvv += weigh_bit(~third, 3, 16);
    encoding->has_new_destination = encoding->map == MAP_APX && (third & 0x10);
}

static void parse_opcode(struct parser *parser, struct encoding *encoding) {
    unsigned byte = next_byte(parser);
    while (take_legacy_prefix(parser, encoding, byte))
        byte = next_byte(parser);
    if ((byte & 0xf0) == 0x40) {
        take_rex(parser, encoding, byte);
        byte = next_byte(parser);
    }
    switch (byte) {
    case 0x0f:
        byte = next_byte(parser);
        encoding->map = byte == 0x38 ? MAP_0F38 : byte == 0x3a ? MAP_0F3A : MAP_0F;
        if (encoding->map == MAP_0F) {
            encoding->opcode = byte;
            return;
        }
        break;
    case 0x62:
        parse_evex(parser, encoding);
        break;
    case 0xc4:
        byte = next_byte(parser);
        take_vex(parser, encoding, byte, next_byte(parser));
        break;
    case 0xc5:
        byte = next_byte(parser);
        take_vex(parser, encoding, (byte & 0x80) | 0x60 | MAP_0F, byte & 0x7f);
        break;
    case 0xd5:
        parse_rex2(parser, encoding);
        break;
    default:
        encoding->opcode = byte;
        return;
    }
    encoding->opcode = next_byte(parser);
}

/* APX repeats the primary map's arithmetic in a map of its own, and fills the gaps with more. */
static bool repeats_primary_opcode(unsigned opcode) {
    if (opcode < 0x40)
        return (opcode & 7) < 4;
    return opcode == 0x69 || opcode == 0x6b || (opcode >= 0x80 && opcode <= 0x85) ||
           opcode == 0x8f || (opcode & 0xfe) == 0xc0 || (opcode & 0xfc) == 0xd0 ||
           (opcode & 0xf6) == 0xf6;
}

static char shape_of(struct encoding *encoding) {
    switch (encoding->map) {
    case MAP_PRIMARY:
        return encoding->has_vex ? '-' : primary_shapes[encoding->opcode];
    case MAP_0F:
        return shapes_0f[encoding->opcode];
    case MAP_0F3A:
        return 'B';
    case MAP_APX:
        if (!repeats_primary_opcode(encoding->opcode))
            return encoding->opcode == 0x24 || encoding->opcode == 0x2c ? 'B' : 'M';
        encoding->map = MAP_PRIMARY;
        return primary_shapes[encoding->opcode];
    default:
        return encoding->map <= MAP_HALF_FLOAT_2 ? 'M' : '-';
    }
}

static void parse_memory(struct parser *parser, unsigned modrm, struct address *memory) {
    unsigned mode = modrm >> 6;
    unsigned base = modrm & 7;
    bool has_sib = base == 4;
    *memory = constant(0);
    if (has_sib) {
        unsigned sib = next_byte(parser);
        unsigned index = (sib >> 3 & 7) + parser->high_index;
        if (index != 4) {
            memory->index = x86_64_dwarf_number(index);
            memory->shift = sib >> 6;
        }
        base = sib & 7;
    }
    if (mode == 0 && base == 5) {
        parser->is_pc_relative = !has_sib;
        memory->offset = next_signed(parser, 4);
    } else {
        memory->base = x86_64_dwarf_number(base + parser->high_base);
        memory->offset = next_signed(parser, mode == 2 ? 4 : mode);
    }
}

static void parse_modrm(struct parser *parser, struct encoding *encoding) {
    unsigned modrm = next_byte(parser);
    encoding->group = modrm >> 3 & 7;
    encoding->reg = encoding->group + parser->high_reg;
    encoding->rm = (modrm & 7) + parser->high_base;
    encoding->has_memory = modrm < 0xc0;
    if (encoding->has_memory)
        parse_memory(parser, modrm, &encoding->memory);
}

static unsigned immediate_size(const struct parser *parser, const struct encoding *encoding,
                               char shape) {
    unsigned operand_size = encoding->is_16_bit ? 2 : 4;
    switch (shape) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'd':
        return 4;
    case 'z':
    case 'Z':
        return operand_size;
    case 'v':
        return encoding->is_64_bit ? 8 : operand_size;
    case 'a':
        return parser->has_short_address ? 4 : 8;
    case 'T':
        return encoding->group < 2 ? 1 : 0;
    case 'U':
        return encoding->group < 2 ? operand_size : 0;
    default:
        return 0;
    }
}

HOT_CODE bool x86_64_parse(const uint8_t *bytes, uintptr_t pc, struct encoding *encoding) {
    struct parser parser = {.bytes = bytes};
    *encoding = (struct encoding){0};
    parse_opcode(&parser, encoding);
    encoding->is_16_bit &= !encoding->is_64_bit;

    char shape = shape_of(encoding);
    if (shape == '-')
        return false;
    if (shape >= 'A' && shape <= 'Z')
        parse_modrm(&parser, encoding);
    else
        encoding->rm = (encoding->opcode & 7) + parser.high_base;
    encoding->immediate = next_signed(&parser, immediate_size(&parser, encoding, shape));

    encoding->length = parser.at;
    if (parser.is_pc_relative)
        encoding->memory.offset = (int64_t)(pc + parser.at + encoding->memory.offset);
    return parser.at <= LONGEST_ENCODING;
}
