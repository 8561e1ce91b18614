/* What AArch64's loads and stores do. */
#include "arch/aarch64/encoding.h"

enum {
    WORD = 8
};

/* Numbered as in the encoding, where both 0 and 2 leave the base register alone. */
enum indexing {
    INDEX_NONE = 0,
    INDEX_AFTER = 1,
    INDEX_BEFORE = 3
};

static bool is_vector(uint32_t word) {
    return flag(word, 26);
}

static void transfer(struct instruction *instruction, bool loads, bool is_word, unsigned number,
                     struct address address) {
    if (is_word)
        describe_effect(instruction, loads ? OPERATION_LOAD : OPERATION_STORE, number, address);
    else if (loads)
        describe_clobber(instruction, number);
}

static struct address indexed_address(uint32_t word, unsigned indexing, int64_t offset) {
    return offset_from(register_or_sp(word, FIELD_N), indexing == INDEX_AFTER ? 0 : offset);
}

static void write_back(uint32_t word, unsigned indexing, int64_t offset,
                       struct instruction *instruction) {
    if (indexing == INDEX_AFTER || indexing == INDEX_BEFORE)
        describe_add(instruction, register_or_sp(word, FIELD_N), offset);
}

static void describe_pair(uint32_t word, struct instruction *instruction) {
    unsigned size = field(word, 31, 30);
    bool loads = flag(word, 22);
    unsigned scale = is_vector(word) ? 2 + size : size >= 2 ? 3 : size == 1 && !loads ? 4 : 2;
    int64_t offset = signed_field(word, 21, 15) * (1 << scale);
    unsigned indexing = field(word, 24, 23);
    if (!is_vector(word)) {
        unsigned numbers[] = {register_or_zero(word, FIELD_D), register_or_zero(word, FIELD_T2)};
        struct address address = indexed_address(word, indexing, offset);
        /* A load into the base register must come last. */
        unsigned first = loads && numbers[0] == address.base;
        for (unsigned i = 0; i < 2; i++)
            transfer(instruction, loads, scale >= 3, numbers[i ^ first],
                     offset_from(address.base, address.offset + WORD * (i ^ first)));
    }
    write_back(word, indexing, offset, instruction);
}

static void transfer_single(uint32_t word, struct address address, bool address_is_exact,
                            struct instruction *instruction) {
    bool is_word = field(word, 31, 30) == 3;
    unsigned operation = field(word, 23, 22);
    bool is_prefetch = is_word && operation >= 2;
    if (!is_vector(word) && !is_prefetch)
        transfer(instruction, operation != 0, is_word && address_is_exact,
                 register_or_zero(word, FIELD_D), address);
}

static void describe_short_offset(uint32_t word, struct instruction *instruction) {
    unsigned indexing = field(word, 11, 10);
    int64_t offset = signed_field(word, 20, 12);
    transfer_single(word, indexed_address(word, indexing, offset), true, instruction);
    write_back(word, indexing, offset, instruction);
}

static void describe_single(uint32_t word, struct instruction *instruction) {
    unsigned base = register_or_sp(word, FIELD_N);
    if (flag(word, 24)) {
        transfer_single(word, offset_from(base, (int64_t)field(word, 21, 10) * WORD), true,
                        instruction);
    } else if (!flag(word, 21)) {
        describe_short_offset(word, instruction);
    } else if (field(word, 11, 10) == 2) {
        struct address address = {base, register_or_zero(word, FIELD_M), flag(word, 12) * 3, 0};
        bool index_has_64_bits = flag(word, 13);
        transfer_single(word, address, index_has_64_bits, instruction);
    } else { /* an atomic operation, or a load that authenticates its address */
        describe_clobber(instruction, register_or_zero(word, FIELD_D));
        if (field(word, 11, 10) == 3)
            describe_clobber(instruction, base);
    }
}

static void describe_exclusive(uint32_t word, struct instruction *instruction) {
    bool is_ordered = flag(word, 23), loads = flag(word, 22), has_two = flag(word, 21);
    unsigned data = register_or_zero(word, FIELD_D);
    unsigned status = register_or_zero(word, FIELD_M);
    if (has_two && is_ordered) { /* cas */
        describe_clobber(instruction, status);
    } else if (has_two && !flag(word, 31)) { /* casp */
        describe_clobber(instruction, status);
        describe_clobber(instruction, register_or_zero(word | 1u << FIELD_M, FIELD_M));
    } else if (is_ordered) { /* ldar, stlr */
        transfer(instruction, loads, field(word, 31, 30) == 3, data,
                 indexed_address(word, INDEX_NONE, 0));
    } else {
        describe_clobber(instruction, loads ? data : status);
        if (loads && has_two)
            describe_clobber(instruction, register_or_zero(word, FIELD_T2));
    }
}

/* How many bytes one of ld1 to ld4 or st1 to st4 moves. */
static unsigned structure_size(uint32_t word) {
    static const uint8_t register_counts[16] = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
    if (!flag(word, 24))
        return register_counts[field(word, 15, 12)] * (flag(word, 30) ? 16 : 8);
    unsigned count = (flag(word, 13) << 1 | flag(word, 21)) + 1;
    unsigned scale = field(word, 15, 14);
    if (scale == 3)
        return count << field(word, 11, 10);
    return count << (scale == 2 && flag(word, 10) ? 3 : scale);
}

static void describe_structures(uint32_t word, struct instruction *instruction) {
    if (!flag(word, 23))
        return;
    struct address after = {register_or_sp(word, FIELD_N), register_or_zero(word, FIELD_M), 0, 0};
    if (after.index == NO_REGISTER)
        after.offset = structure_size(word);
    describe_effect(instruction, OPERATION_SET, after.base, after);
}

static void describe_literal(uint32_t word, uintptr_t pc, struct instruction *instruction) {
    unsigned size = field(word, 31, 30);
    if (!is_vector(word) && size != 3)
        transfer(instruction, true, size == 1, register_or_zero(word, FIELD_D),
                 constant((int64_t)(pc + signed_field(word, 23, 5) * 4)));
}

/* Later additions: memory tags, block copies, and ordered accesses with an offset. */
static void describe_extension(uint32_t word, struct instruction *instruction) {
    unsigned indexing = field(word, 11, 10);
    if (flag(word, 21)) {
        if (indexing == INDEX_NONE && flag(word, 22))
            describe_clobber(instruction, register_or_zero(word, FIELD_D));
        write_back(word, indexing, signed_field(word, 20, 12) * 16, instruction);
    } else if (indexing == INDEX_NONE) {
        describe_short_offset(word, instruction);
    } else {
        describe_clobber(instruction, register_or_zero(word, FIELD_D));
        describe_clobber(instruction, register_or_sp(word, FIELD_N));
        describe_clobber(instruction, register_or_zero(word, FIELD_M));
    }
}

void aarch64_describe_memory(uint32_t word, uintptr_t pc, struct instruction *instruction) {
    switch (field(word, 29, 28)) {
    case 0:
        if (is_vector(word))
            describe_structures(word, instruction);
        else
            describe_exclusive(word, instruction);
        break;
    case 1:
        if (flag(word, 24))
            describe_extension(word, instruction);
        else
            describe_literal(word, pc, instruction);
        break;
    case 2:
        describe_pair(word, instruction);
        break;
    default:
        describe_single(word, instruction);
    }
}
