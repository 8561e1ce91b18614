/* Checks a decoder against cases written as text. */
#pragma once

#include "arch/cpu.h"

enum {
    CASE_PC = 0x1000
};

struct decoder_case {
    const char *assembly;
    const char *hex; /* groups of digits, each a little-endian number */
    const char *meaning;
};

struct decoder {
    const struct cpu *cpu;
    const char *const *register_names;
};

void check_cases(const struct decoder *decoder, const struct decoder_case *cases, size_t count);
bool hex_ends_in_call(const struct cpu *cpu, const char *hex);
