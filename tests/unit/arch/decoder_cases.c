#include "tests/unit/arch/decoder_cases.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/unit.h"

struct text {
    const char *const *names;
    char characters[200];
};

static PRINTF_LIKE(2, 3) void append(struct text *text, const char *format, ...) {
    size_t used = strlen(text->characters);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text->characters + used, sizeof text->characters - used, format, arguments);
    va_end(arguments);
}

static void start_clause(struct text *text) {
    if (text->characters[0])
        append(text, "; ");
}

static const char *name_of(const struct text *text, unsigned number) {
    return number == NO_REGISTER ? "?" : text->names[number];
}

static void append_address(struct text *text, const struct effect *effect) {
    if (effect->base == NO_REGISTER && effect->index == NO_REGISTER) {
        append(text, "%#" PRIx64, effect->offset);
        return;
    }
    if (effect->base != NO_REGISTER)
        append(text, "%s", name_of(text, effect->base));
    if (effect->index != NO_REGISTER)
        append(text, "%c%s", effect->operation == OPERATION_SUBTRACT ? '-' : '+',
               name_of(text, effect->index));
    if (effect->shift)
        append(text, "*%d", 1 << effect->shift);
    if (effect->offset)
        append(text, "%+" PRId64, effect->offset);
}

static void append_effect(struct text *text, const struct effect *effect) {
    const char *data = name_of(text, effect->data);
    if (effect->operation == OPERATION_AND) {
        append(text, "%s=%s&%#" PRIx64, data, name_of(text, effect->base), effect->offset);
    } else if (effect->operation == OPERATION_STORE) {
        append(text, "[");
        append_address(text, effect);
        append(text, "]=%s", data);
    } else {
        bool loads = effect->operation == OPERATION_LOAD;
        append(text, "%s=%s", data, loads ? "[" : "");
        append_address(text, effect);
        append(text, "%s", loads ? "]" : "");
    }
}

static void append_instruction(struct text *text, const struct instruction *instruction) {
    static const char *const flows[] = {"", "branch", "jump", "goto", "call", "return", "trap"};
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        start_clause(text);
        append_effect(text, &instruction->effects[i]);
    }
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        if (instruction->clobbered >> number & 1) {
            start_clause(text);
            append(text, "%s=?", name_of(text, number));
        }
    }
    if (instruction->flow == FLOW_NEXT)
        return;
    start_clause(text);
    append(text, "%s", flows[instruction->flow]);
    if (instruction->target)
        append(text, " %#" PRIxPTR, instruction->target);
    if (instruction->target_register != NO_REGISTER)
        append(text, " %s", name_of(text, instruction->target_register));
}

static size_t parse_hex(const char *hex, uint8_t *bytes) {
    size_t length = 0;
    for (char *end; *hex; hex = end + (*end == ' ')) {
        uint64_t group = strtoull(hex, &end, 16);
        for (; hex < end; hex += 2, group >>= 8)
            bytes[length++] = group;
    }
    return length;
}

void check_cases(const struct decoder *decoder, const struct decoder_case *cases, size_t count) {
    size_t failures = 0;
    for (const struct decoder_case *each = cases; each < cases + count; each++) {
        uint8_t bytes[LONGEST_INSTRUCTION] = {0};
        size_t length = parse_hex(each->hex, bytes);
        struct instruction instruction;
        struct text text = {.names = decoder->register_names};
        if (!decoder->cpu->decode(bytes, CASE_PC, &instruction))
            append(&text, "invalid");
        else if (instruction.length != length)
            append(&text, "%d bytes long", instruction.length);
        else
            append_instruction(&text, &instruction);
        if (strcmp(text.characters, each->meaning) != 0) {
            print_error("%s: \"%s\", not \"%s\"\n", each->assembly, text.characters, each->meaning);
            failures++;
        }
    }
    assert_int_equal(failures, 0);
}

bool hex_ends_in_call(const struct cpu *cpu, const char *hex) {
    uint8_t bytes[2 * LONGEST_INSTRUCTION] = {0};
    uint8_t *start = bytes + LONGEST_INSTRUCTION;
    return cpu->ends_in_call(start + parse_hex(hex, start));
}
