/* The general tier's cfi_reader.h. Probing libunwind takes 64-bit words and knowledge of its cursor
 * on each CPU, so here the rows are read straight from the instructions. Only the frame's base, the
 * return address and the frame pointer are tracked, and what is not understood gives no rule. */
#include "walker/dwarf/cfi_reader.h"

#include "arch/host.h"
#include "walker/dwarf/cfi_codes.h"

#include <stdlib.h>
#include <string.h>

enum {
    I386_PLT_PUSH = 11
};

/* Offsets in here are from DWARF's base, which lies `frame_base_bias` above the caller's sp. */
struct saved {
    enum saved_kind kind;
    int64_t offset;
};

struct row {
    enum rule_kind kind;
    uint64_t base_register;
    int64_t base_offset;
    struct saved return_address, fp;
    bool has_own_window;
};

struct cfi_reader {
    const struct cpu *cpu;
    const struct frame_preamble *preamble;
    struct extent code, wanted;
    row_receiver *receive;
    void *context;
    uint64_t done; /* of the code */
    struct row row, first, remembered[MOST_REMEMBERED_STATES];
    size_t remembered_count;
};

static bool narrow(const struct cpu *cpu, struct saved saved, uint8_t *kind, int16_t *offset) {
    int64_t wide = saved.offset + (saved.kind == SAVED_AT_BASE ? cpu->frame_base_bias : 0);
    *kind = saved.kind;
    *offset = (int16_t)wide;
    return *offset == wide;
}

static struct unwind_rule rule_of(const struct cpu *cpu, struct row row) {
    if (row.return_address.kind == SAVED_LOST)
        return (struct unwind_rule){.kind = RULE_OUTERMOST};
    if (row.has_own_window)
        return (struct unwind_rule){.kind = RULE_LOADED,
                                    .base_register = cpu->sp,
                                    .load_offset = WINDOW_CALLER_SP,
                                    .load_addend = WINDOW_STACK_BIAS,
                                    .return_kind = SAVED_AT_REGISTER,
                                    .return_offset = WINDOW_CALL_ADDRESS};
    if (row.return_address.kind == SAVED_UNCHANGED)
        row.return_address = (struct saved){SAVED_IN_REGISTER, cpu->lr};
    struct unwind_rule rule = {.kind = row.kind, .base_register = (uint8_t)row.base_register};
    int64_t offset =
        row.base_offset - (cpu->has_register_windows ? WINDOW_STACK_BIAS : cpu->frame_base_bias);
    bool fits = offset == (row.kind == RULE_OFFSET ? (int32_t)offset : (int16_t)offset);
    if (row.kind == RULE_OFFSET)
        rule.base_offset = (int32_t)offset;
    else if (row.kind == RULE_PLT)
        rule.plt_offset = (int16_t)offset, rule.plt_push = I386_PLT_PUSH;
    else
        rule.load_offset = (int16_t)offset;
    return fits && row.base_register < REGISTER_COUNT &&
                   narrow(cpu, row.return_address, &rule.return_kind, &rule.return_offset) &&
                   narrow(cpu, row.fp, &rule.fp_kind, &rule.fp_offset)
               ? rule
               : (struct unwind_rule){0};
}

static void pass_code(struct cfi_reader *cfi, uint64_t size) {
    struct extent code = {cfi->code.start + cfi->done, smaller(size, cfi->code.size - cfi->done)};
    struct unwind_rule rule = rule_of(cfi->cpu, cfi->row);
    cfi->done += code.size;
    if (code.size > 0 && rule.kind != RULE_NONE &&
        (extent_holds(code, cfi->wanted.start) || extent_holds(cfi->wanted, code.start)))
        cfi->receive(cfi->context, code, &rule);
}

static void save(struct cfi_reader *cfi, uint64_t column, enum saved_kind kind, int64_t offset) {
    if (column == cfi->preamble->return_column)
        cfi->row.return_address = (struct saved){kind, offset};
    else if (column == cfi->cpu->fp)
        cfi->row.fp = (struct saved){kind, offset};
}

static void restore(struct cfi_reader *cfi, uint64_t column) {
    struct saved first = column == cfi->cpu->fp ? cfi->first.fp : cfi->first.return_address;
    save(cfi, column, first.kind, first.offset);
}

static int64_t read_factored(const struct cfi_reader *cfi, struct cursor *cursor, bool is_signed) {
    return (int64_t)(cursor_leb128(cursor, is_signed) * (uint64_t)cfi->preamble->data_alignment);
}

/* Whether the expression is a register plus an offset, and then a load if `loads`. Those are the
 * two that a function with a realigned stack has. */
static bool read_expression(struct cursor *cursor, bool loads, uint64_t *number, int64_t *offset) {
    uint64_t size = cursor_leb128(cursor, false);
    struct cursor expression = cursor_over(cursor->at, smaller(size, cursor_left(cursor)));
    cursor_skip(cursor, size);
    *number = cursor_number(&expression, 1) - OP_REGISTER_OFFSET_0;
    *offset = (int64_t)cursor_leb128(&expression, true);
    return *number < REGISTER_COUNT && (!loads || cursor_number(&expression, 1) == OP_DEREF) &&
           !expression.failed && cursor_left(&expression) == 0;
}

static void read_base_expression(struct row *row, struct cursor *cursor) {
    /* After its size: esp + 4 + (((eip & 15) >= 11) << 2), as the linker has it for i386's PLT. */
    static const uint8_t plt[] = {11,
                                  OP_REGISTER_OFFSET_0 + 4,
                                  4,
                                  OP_REGISTER_OFFSET_0 + 8,
                                  0,
                                  OP_LITERAL_0 + 15,
                                  OP_AND,
                                  OP_LITERAL_0 + I386_PLT_PUSH,
                                  OP_GREATER_OR_EQUAL,
                                  OP_LITERAL_0 + 2,
                                  OP_SHIFT_LEFT,
                                  OP_PLUS};
    bool is_plt = cursor_left(cursor) >= sizeof plt && memcmp(cursor->at, plt, sizeof plt) == 0;
    bool is_loaded = read_expression(cursor, true, &row->base_register, &row->base_offset);
    row->kind = is_plt ? RULE_PLT : is_loaded ? RULE_LOADED : RULE_NONE;
}

static bool apply_to_column(struct cfi_reader *cfi, unsigned code, struct cursor *cursor) {
    uint64_t column = cursor_leb128(cursor, false), number;
    int64_t offset;
    switch (code) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_SIGNED:
        save(cfi, column, SAVED_AT_BASE, read_factored(cfi, cursor, code == CFA_OFFSET_SIGNED));
        return true;
    case CFA_RESTORE_EXTENDED:
        restore(cfi, column);
        return true;
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
        save(cfi, column, code == CFA_UNDEFINED ? SAVED_LOST : SAVED_UNCHANGED, 0);
        return true;
    case CFA_REGISTER:
        save(cfi, column, SAVED_IN_REGISTER, (int64_t)cursor_leb128(cursor, false));
        return true;
    case CFA_EXPRESSION:
        if (read_expression(cursor, false, &number, &offset) && number == cfi->cpu->fp) {
            save(cfi, column, SAVED_AT_FP, offset);
            return true;
        }
        break;
    case CFA_VALUE_OFFSET:
    case CFA_VALUE_OFFSET_SIGNED:
        cursor_leb128(cursor, false);
        break;
    default:
        return false;
    }
    return column != cfi->cpu->fp && column != cfi->preamble->return_column;
}

static bool apply(struct cfi_reader *cfi, unsigned code, struct cursor *cursor) {
    struct row *row = &cfi->row;
    switch (code) {
    case CFA_NOP:
        return true;
    case CFA_ADVANCE_1:
    case CFA_ADVANCE_2:
    case CFA_ADVANCE_4:
        pass_code(cfi, cursor_number(cursor, 1U << (code - CFA_ADVANCE_1)) *
                           cfi->preamble->code_alignment);
        return true;
    case CFA_REMEMBER_STATE:
        if (cfi->remembered_count == MOST_REMEMBERED_STATES)
            return false;
        cfi->remembered[cfi->remembered_count++] = *row;
        return true;
    case CFA_RESTORE_STATE:
        if (cfi->remembered_count == 0)
            return false;
        *row = cfi->remembered[--cfi->remembered_count];
        return true;
    case CFA_BASE:
        row->kind = RULE_OFFSET;
        row->base_register = cursor_leb128(cursor, false);
        row->base_offset = (int32_t)cursor_leb128(cursor, false);
        return true;
    case CFA_BASE_REGISTER:
        row->base_register = cursor_leb128(cursor, false);
        return row->kind == RULE_OFFSET;
    case CFA_BASE_OFFSET:
        row->base_offset = (int32_t)cursor_leb128(cursor, false);
        return row->kind == RULE_OFFSET;
    case CFA_BASE_EXPRESSION:
        read_base_expression(row, cursor);
        return true;
    case CFA_WINDOW_SAVE:
        row->has_own_window = true;
        return cfi->cpu->has_register_windows;
    case CFA_ARGUMENTS_SIZE:
        cursor_leb128(cursor, false);
        return true;
    default:
        return apply_to_column(cfi, code, cursor);
    }
}

static bool run(struct cfi_reader *cfi, struct cursor cursor) {
    while (cursor_left(&cursor) > 0) {
        unsigned code = cursor_number(&cursor, 1), operand = code & CFA_OPERAND_MASK;
        if (code >= CFA_RESTORE)
            restore(cfi, operand);
        else if (code >= CFA_OFFSET)
            save(cfi, operand, SAVED_AT_BASE, read_factored(cfi, &cursor, false));
        else if (code >= CFA_ADVANCE)
            pass_code(cfi, operand * cfi->preamble->code_alignment);
        else if (!apply(cfi, code, &cursor))
            return false;
    }
    return !cursor.failed;
}

bool cfi_reader_read(struct cfi_reader *cfi, const struct frame_description *description,
                     struct extent wanted, row_receiver *receive, void *context) {
    *cfi = (struct cfi_reader){.cpu = host_cpu(),
                               .preamble = description->preamble,
                               .code = description->code,
                               .wanted = wanted,
                               .receive = receive,
                               .context = context,
                               /* RISC-V's preamble names only a register, so the offset is 0. */
                               .row = {.kind = RULE_OFFSET, .base_register = NO_REGISTER}};
    if (cfi->preamble->is_signal_frame || !run(cfi, cfi->preamble->instructions))
        return true;
    cfi->first = cfi->row;
    if (run(cfi, description->instructions))
        pass_code(cfi, UINT64_MAX);
    return true;
}

struct cfi_reader *cfi_reader_new(struct error *error) {
    (void)error;
    return calloc(1, sizeof(struct cfi_reader));
}

void cfi_reader_free(struct cfi_reader *cfi) {
    free(cfi);
}
