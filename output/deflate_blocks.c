#include "output/deflate_blocks.h"

#include "output/huffman.h"

#include <endian.h>
#include <string.h>

enum {
    END_OF_BLOCK = 256,
    FIRST_LENGTH_SYMBOL = 257,
    LONGEST_MATCH_SYMBOL = 285,
    LITERAL_SYMBOLS = 286,
    DISTANCE_SYMBOLS = 30,
    SIZE_SYMBOLS = 19,
    MAX_SIZE_BITS = 7,
    DYNAMIC_BLOCK = 2,
};

struct symbol {
    unsigned number;
    unsigned extra_bits;
    unsigned extra;
};

/* Lengths and distances are sent like floating-point numbers: the symbol holds the exponent and the
 * top `mantissa_bits`, and the lower bits follow it. */
static inline struct symbol split_value(unsigned value, unsigned mantissa_bits) {
    unsigned top_bit = 31 - (unsigned)__builtin_clz(value | 1U << mantissa_bits);
    unsigned extra_bits = top_bit - mantissa_bits;
    return (struct symbol){(extra_bits << mantissa_bits) + (value >> extra_bits), extra_bits,
                           value & ((1U << extra_bits) - 1)};
}

static inline struct symbol length_symbol(unsigned length) {
    if (length == DEFLATE_MAX_MATCH)
        return (struct symbol){LONGEST_MATCH_SYMBOL, 0, 0};
    struct symbol symbol = split_value(length - DEFLATE_MIN_MATCH, 2);
    symbol.number += FIRST_LENGTH_SYMBOL;
    return symbol;
}

static inline struct symbol distance_symbol(unsigned distance) {
    return split_value(distance - 1, 1);
}

static void write_bytes(struct deflate_blocks *blocks) {
    sink_write(blocks->sink, blocks->bytes, blocks->byte_count);
    blocks->byte_count = 0;
}

/* At most 56 at a time. */
static inline void put_bits(struct deflate_blocks *blocks, uint64_t bits, unsigned count) {
    bits = blocks->bits | bits << blocks->bit_count;
    count += blocks->bit_count;
    memcpy(blocks->bytes + blocks->byte_count, &(uint64_t){htole64(bits)}, sizeof bits);
    blocks->byte_count += count / 8;
    blocks->bits = bits >> (count & ~7U);
    blocks->bit_count = count % 8;
    if (blocks->byte_count > sizeof blocks->bytes - sizeof bits)
        write_bytes(blocks);
}

static inline void put_symbol(struct deflate_blocks *blocks, const struct huffman_code *codes,
                              struct symbol symbol) {
    struct huffman_code code = codes[symbol.number];
    put_bits(blocks, code.bits | (uint64_t)symbol.extra << code.size,
             code.size + symbol.extra_bits);
}

/* Takes the size of one code, or a run of unused ones. */
static struct symbol next_size_symbol(const struct huffman_code *codes, size_t count, size_t *at) {
    unsigned run = 0;
    while (run < 138 && *at + run < count && codes[*at + run].size == 0)
        run++;
    if (run < 3)
        return (struct symbol){codes[(*at)++].size, 0, 0};
    *at += run;
    return run < 11 ? (struct symbol){17, 3, run - 3} : (struct symbol){18, 7, run - 11};
}

static void put_code_sizes(struct deflate_blocks *blocks, const struct huffman_code *codes) {
    static const uint8_t order[SIZE_SYMBOLS] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                11, 4,  12, 3, 13, 2, 14, 1, 15};
    const size_t count = LITERAL_SYMBOLS + DISTANCE_SYMBOLS;
    uint32_t frequencies[SIZE_SYMBOLS] = {0};
    for (size_t at = 0; at < count;)
        frequencies[next_size_symbol(codes, count, &at).number]++;
    struct huffman_code size_codes[SIZE_SYMBOLS];
    huffman_build(frequencies, SIZE_SYMBOLS, MAX_SIZE_BITS, size_codes);

    put_bits(blocks, LITERAL_SYMBOLS - FIRST_LENGTH_SYMBOL, 5);
    put_bits(blocks, DISTANCE_SYMBOLS - 1, 5);
    put_bits(blocks, SIZE_SYMBOLS - 4, 4);
    for (size_t i = 0; i < SIZE_SYMBOLS; i++)
        put_bits(blocks, size_codes[order[i]].size, 3);
    for (size_t at = 0; at < count;)
        put_symbol(blocks, size_codes, next_size_symbol(codes, count, &at));
}

static void build_codes(const struct deflate_blocks *blocks, struct huffman_code *codes) {
    uint32_t frequencies[LITERAL_SYMBOLS + DISTANCE_SYMBOLS] = {[END_OF_BLOCK] = 1};
    for (size_t i = 0; i < blocks->token_count; i++) {
        struct deflate_token token = blocks->tokens[i];
        frequencies[token.distance ? length_symbol(token.value).number : token.value]++;
        if (token.distance)
            frequencies[LITERAL_SYMBOLS + distance_symbol(token.distance).number]++;
    }
    huffman_build(frequencies, LITERAL_SYMBOLS, HUFFMAN_MAX_BITS, codes);
    huffman_build(frequencies + LITERAL_SYMBOLS, DISTANCE_SYMBOLS, HUFFMAN_MAX_BITS,
                  codes + LITERAL_SYMBOLS);
}

void deflate_blocks_flush(struct deflate_blocks *blocks, bool is_last) {
    struct huffman_code codes[LITERAL_SYMBOLS + DISTANCE_SYMBOLS];
    build_codes(blocks, codes);
    put_bits(blocks, is_last, 1);
    put_bits(blocks, DYNAMIC_BLOCK, 2);
    put_code_sizes(blocks, codes);
    for (size_t i = 0; i < blocks->token_count; i++) {
        struct deflate_token token = blocks->tokens[i];
        if (token.distance) {
            put_symbol(blocks, codes, length_symbol(token.value));
            put_symbol(blocks, codes + LITERAL_SYMBOLS, distance_symbol(token.distance));
        } else {
            put_symbol(blocks, codes, (struct symbol){.number = token.value});
        }
    }
    put_symbol(blocks, codes, (struct symbol){.number = END_OF_BLOCK});
    blocks->token_count = 0;
    if (is_last) {
        put_bits(blocks, 0, (8 - blocks->bit_count) % 8);
        write_bytes(blocks);
    }
}
