/* The codes in DWARF's call frame instructions. */
#pragma once

/* DW_CFA_*. The last three carry an operand in their low six bits. */
enum {
    CFA_NOP = 0x00,
    CFA_ADVANCE_1 = 0x02,
    CFA_ADVANCE_2 = 0x03,
    CFA_ADVANCE_4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_BASE = 0x0c,
    CFA_BASE_REGISTER = 0x0d,
    CFA_BASE_OFFSET = 0x0e,
    CFA_BASE_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_SIGNED = 0x11,
    CFA_BASE_SIGNED = 0x12,
    CFA_BASE_OFFSET_SIGNED = 0x13,
    CFA_VALUE_OFFSET = 0x14,
    CFA_VALUE_OFFSET_SIGNED = 0x15,
    CFA_VALUE_EXPRESSION = 0x16,
    CFA_NEGATE_RA_STATE_WITH_PC = 0x2c,
    CFA_NEGATE_RA_STATE = 0x2d,
    CFA_WINDOW_SAVE = 0x2d, /* on SPARC */
    CFA_ARGUMENTS_SIZE = 0x2e,
    CFA_NEGATIVE_OFFSET = 0x2f,
    CFA_ADVANCE = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_OPERAND_MASK = 0x3f,
};

/* DW_OP_* */
enum {
    OP_DEREF = 0x06,
    OP_CONST_1 = 0x08,
    OP_CONST_8_SIGNED = 0x0f,
    OP_CONST = 0x10,
    OP_CONST_SIGNED = 0x11,
    OP_DROP = 0x13,
    OP_AND = 0x1a,
    OP_MINUS = 0x1c,
    OP_MULTIPLY = 0x1e,
    OP_PLUS = 0x22,
    OP_PLUS_CONST = 0x23,
    OP_SHIFT_LEFT = 0x24,
    OP_GREATER_OR_EQUAL = 0x2a,
    OP_LITERAL_0 = 0x30,
    OP_LITERAL_31 = 0x4f,
    OP_REGISTER_OFFSET_0 = 0x70,
};

enum {
    MOST_REMEMBERED_STATES = 32
};
