#include "walker/dwarf/cfi_filter.h"

#include "walker/dwarf/cfi_codes.h"

#include <string.h>

enum {
    X86_64_COLUMNS = 17,
    CIE_VERSION = 1,
};

enum treatment {
    REFUSE,
    KEEP,
    DROP,
    KEEP_IF_NEEDED, /* depending on the column that it is about */
};

/* Operands: c the column, r another register, n a LEB128 number, e an expression, or a size. */
static const struct operation_form {
    enum treatment treatment;
    const char *operands;
} forms[] = {
    [CFA_NOP] = {DROP, ""},
    [CFA_ADVANCE_1] = {KEEP, "1"},
    [CFA_ADVANCE_2] = {KEEP, "2"},
    [CFA_ADVANCE_4] = {KEEP, "4"},
    [CFA_OFFSET_EXTENDED] = {KEEP_IF_NEEDED, "cn"},
    [CFA_RESTORE_EXTENDED] = {KEEP_IF_NEEDED, "c"},
    [CFA_UNDEFINED] = {KEEP_IF_NEEDED, "c"},
    [CFA_SAME_VALUE] = {KEEP_IF_NEEDED, "c"},
    [CFA_REGISTER] = {KEEP_IF_NEEDED, "cr"},
    [CFA_REMEMBER_STATE] = {KEEP, ""},
    [CFA_RESTORE_STATE] = {KEEP, ""},
    [CFA_BASE] = {KEEP, "rn"},
    [CFA_BASE_REGISTER] = {KEEP, "r"},
    [CFA_BASE_OFFSET] = {KEEP, "n"},
    [CFA_BASE_EXPRESSION] = {KEEP, "e"},
    [CFA_EXPRESSION] = {KEEP_IF_NEEDED, "ce"},
    [CFA_OFFSET_SIGNED] = {KEEP_IF_NEEDED, "cn"},
    [CFA_BASE_SIGNED] = {KEEP, "rn"},
    [CFA_BASE_OFFSET_SIGNED] = {KEEP, "n"},
    [CFA_VALUE_OFFSET] = {KEEP_IF_NEEDED, "cn"},
    [CFA_VALUE_OFFSET_SIGNED] = {KEEP_IF_NEEDED, "cn"},
    [CFA_VALUE_EXPRESSION] = {KEEP_IF_NEEDED, "ce"},
    [CFA_NEGATE_RA_STATE_WITH_PC] = {DROP, ""},
    [CFA_NEGATE_RA_STATE] = {DROP, ""},
    [CFA_ARGUMENTS_SIZE] = {DROP, "n"},
    [CFA_NEGATIVE_OFFSET] = {KEEP_IF_NEEDED, "cn"},
};

struct filter {
    const struct cpu *cpu;
    uint64_t column_count;
    uint64_t return_column;
    int remembered;
    struct filtered_frame *filtered;
};

struct frame_operation {
    unsigned code;
    enum treatment treatment;
    uint64_t column;
    uint64_t number;
    bool has_expression;
    bool is_unsafe; /* to pass to libunwind */
};

static bool takes_no_operand(unsigned code) {
    return code == OP_DEREF || code == OP_DROP || code == OP_AND || code == OP_MINUS ||
           code == OP_MULTIPLY || code == OP_PLUS || code == OP_SHIFT_LEFT ||
           code == OP_GREATER_OR_EQUAL || (code >= OP_LITERAL_0 && code <= OP_LITERAL_31);
}

/* Arithmetic and loads, without branches: all that a rule could stand for. */
static bool is_plain_expression(const struct filter *filter, struct cursor cursor) {
    while (cursor_left(&cursor) > 0) {
        unsigned code = cursor_number(&cursor, 1);
        if (code >= OP_CONST_1 && code <= OP_CONST_8_SIGNED)
            cursor_skip(&cursor, 1U << (code - OP_CONST_1) / 2);
        else if (code == OP_CONST || code == OP_CONST_SIGNED || code == OP_PLUS_CONST ||
                 code - OP_REGISTER_OFFSET_0 < filter->column_count)
            cursor_leb128(&cursor, false);
        else if (!takes_no_operand(code))
            return false;
    }
    return !cursor.failed;
}

static void read_operand(const struct filter *filter, struct cursor *cursor, char form,
                         struct frame_operation *operation) {
    if (form >= '1' && form <= '4') {
        cursor_skip(cursor, form - '0');
        return;
    }
    uint64_t value = cursor_leb128(cursor, false);
    const uint8_t *after = cursor->at;
    if (form == 'c') {
        operation->column = value;
    } else if (form == 'n') {
        operation->number = value;
    } else if (form == 'r') {
        operation->is_unsafe = value >= filter->column_count;
    } else if (cursor_skip(cursor, value)) {
        operation->has_expression = true;
        operation->is_unsafe = !is_plain_expression(filter, cursor_over(after, value));
    }
}

static struct frame_operation read_operation(const struct filter *filter, struct cursor *cursor) {
    unsigned code = cursor_number(cursor, 1);
    struct frame_operation operation = {.code = code, .column = code & CFA_OPERAND_MASK};
    struct operation_form form = {REFUSE, ""};
    if (code >= CFA_RESTORE)
        form = (struct operation_form){KEEP_IF_NEEDED, ""};
    else if (code >= CFA_OFFSET)
        form = (struct operation_form){KEEP_IF_NEEDED, "n"};
    else if (code >= CFA_ADVANCE)
        form = (struct operation_form){KEEP, ""};
    else if (code < COUNT_OF(forms) && forms[code].operands)
        form = forms[code];
    operation.treatment = form.treatment;
    for (const char *operand = form.operands; *operand; operand++)
        read_operand(filter, cursor, *operand, &operation);
    return operation;
}

static enum treatment treat_column(const struct filter *filter,
                                   const struct frame_operation *operation) {
    unsigned code = operation->code;
    bool is_value = code == CFA_VALUE_OFFSET || code == CFA_VALUE_OFFSET_SIGNED;
    if (operation->column == filter->cpu->sp) {
        bool leaves_sp_at_base = code >= CFA_RESTORE || code == CFA_RESTORE_EXTENDED ||
                                 code == CFA_SAME_VALUE || (is_value && operation->number == 0);
        return leaves_sp_at_base ? DROP : REFUSE;
    }
    if (operation->column != filter->cpu->fp && operation->column != filter->return_column)
        return DROP;
    return is_value ? REFUSE : KEEP;
}

static bool filter_instructions(struct filter *filter, struct cursor cursor) {
    while (cursor_left(&cursor) > 0) {
        const uint8_t *start = cursor.at;
        struct frame_operation operation = read_operation(filter, &cursor);
        enum treatment treatment = operation.treatment == KEEP_IF_NEEDED
                                       ? treat_column(filter, &operation)
                                       : operation.treatment;
        filter->remembered += operation.code == CFA_REMEMBER_STATE;
        filter->remembered -= operation.code == CFA_RESTORE_STATE;
        if (cursor.failed || treatment == REFUSE || (treatment == KEEP && operation.is_unsafe) ||
            filter->remembered > MOST_REMEMBERED_STATES)
            return false;
        if (treatment == KEEP) {
            filter->filtered->has_expressions |= operation.has_expression;
            buffer_append(&filter->filtered->bytes, start, (size_t)(cursor.at - start));
        }
    }
    return true;
}

static bool append_record(struct filter *filter, const void *header, size_t header_size,
                          struct cursor instructions) {
    struct buffer *bytes = &filter->filtered->bytes;
    size_t start = bytes->size;
    uint32_t size = 0;
    buffer_append(bytes, &size, sizeof size);
    buffer_append(bytes, header, header_size);
    if (!filter_instructions(filter, instructions) || bytes->failed)
        return false;
    size = (uint32_t)(bytes->size - start - sizeof size);
    memcpy(bytes->data + start, &size, sizeof size);
    return true;
}

/* With no augmentation, and alignments that fit one byte of LEB128 each. */
static bool append_preamble(struct filter *filter, const struct frame_preamble *preamble) {
    struct __attribute__((packed)) {
        uint32_t id;
        uint8_t version, augmentation, code_alignment, data_alignment, return_column;
    } header = {.version = CIE_VERSION,
                .code_alignment = preamble->code_alignment,
                .data_alignment = preamble->data_alignment & 0x7f,
                .return_column = preamble->return_column};
    return preamble->code_alignment < 0x80 && preamble->data_alignment >= -0x40 &&
           preamble->data_alignment < 0x40 && preamble->return_column < filter->column_count &&
           append_record(filter, &header, sizeof header, preamble->instructions);
}

bool cfi_filter(const struct cpu *cpu, const struct frame_description *description, uint64_t start,
                struct filtered_frame *filtered) {
    struct filter filter = {.cpu = cpu,
                            .column_count =
                                cpu->lr == NO_REGISTER ? X86_64_COLUMNS : REGISTER_COUNT,
                            .return_column = description->preamble->return_column,
                            .filtered = filtered};
    buffer_truncate(&filtered->bytes, 0);
    filtered->has_expressions = false;
    if (!append_preamble(&filter, description->preamble))
        return false;
    filtered->description = filtered->bytes.size;
    struct __attribute__((packed)) {
        uint32_t distance_to_preamble;
        uint64_t start, size;
    } header = {filtered->description + sizeof(uint32_t), start, description->code.size};
    return append_record(&filter, &header, sizeof header, description->instructions);
}
