/* A walker decodes data as well as code, and trusts the result to index its registers. */
#include <string.h>

#include "arch/cpu.h"
#include "tests/fuzz/fuzz.h"

static bool is_register(unsigned number) {
    return number < REGISTER_COUNT || number == NO_REGISTER;
}

static bool is_well_formed(const struct instruction *instruction) {
    if (instruction->length == 0 || instruction->length >= LONGEST_INSTRUCTION ||
        instruction->effect_count > MOST_EFFECTS || !is_register(instruction->target_register))
        return false;
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        if (!is_register(effect->data) || !is_register(effect->base) ||
            !is_register(effect->index) || effect->shift >= 64)
            return false;
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const struct cpu *const cpus[] = {&cpu_x86_64, &cpu_aarch64};
    uint8_t bytes[LONGEST_INSTRUCTION] = {0};
    memcpy(bytes, data, smaller(size, sizeof bytes));
    for (size_t i = 0; i < COUNT_OF(cpus); i++) {
        struct instruction instruction;
        if (cpus[i]->decode(bytes, (uintptr_t)0x7f0000001000, &instruction))
            REQUIRE(is_well_formed(&instruction));
        cpus[i]->ends_in_call(bytes + sizeof bytes);
    }
    return 0;
}
