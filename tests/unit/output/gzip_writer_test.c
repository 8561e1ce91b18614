#include "output/gzip_writer.h"
#include "output/huffman.h"
#include "tests/unit/output/gunzip.h"
#include "tests/unit/output/profiles.h"

/* Random bytes, and copies of earlier ones at every scale of length and distance. */
static void append_noise(struct buffer *text, size_t size, uint32_t alphabet, uint64_t *seed) {
    for (size_t end = text->size + size; text->size < end;) {
        size_t distance = random_below(seed, 2U << random_below(seed, 17)) + 1;
        size_t length =
            distance <= text->size ? random_below(seed, 1U << random_below(seed, 10)) : 0;
        for (; length > 0 && text->size < end; length--)
            buffer_append_byte(text, (unsigned char)text->data[text->size - distance]);
        if (text->size < end)
            buffer_append_byte(text, (unsigned char)random_below(seed, alphabet));
    }
}

static void zlib_unpacks_whatever_is_written(void **state) {
    (void)state;
    for (uint64_t round = 0; round < 60; round++) {
        uint64_t seed = round << 32;
        struct buffer packed = {0}, whole = {0}, line = {0};
        struct sink sink = sink_to_buffer(&packed);
        struct gzip_writer *writer = gzip_writer_create(NULL, &sink);
        for (uint64_t lines = round; lines > 0; lines--) {
            size_t shared = random_below(&seed, (uint32_t)line.size + 1);
            buffer_truncate(&line, shared);
            append_noise(&line, random_below(&seed, 1U << random_below(&seed, 19)), 1U << round % 9,
                         &seed);
            assert_true(gzip_writer_add(writer, line.data, line.size, shared));
            buffer_append(&whole, line.data, line.size);
        }
        assert_true(gzip_writer_finish(writer));
        assert_true(unpacks_to(&packed, whole.data, whole.size));
        gzip_writer_destroy(writer);
        buffer_free(&packed);
        buffer_free(&whole);
        buffer_free(&line);
    }
}

static void stacks_pack_at_least_as_well_as_with_zlib_at_its_fastest(void **state) {
    (void)state;
    struct buffer text = {0};
    uint64_t seed = 1;
    for (int stack = 0; stack < 1000; stack++) {
        for (uint32_t depth = 0; depth < 60; depth++)
            buffer_printf(&text, "com/example/service/Layer%u.step%u;", depth,
                          random_below(&seed, 20) / 19);
        buffer_append_text(&text, "leaf 1\n");
    }
    struct profile *profile = profile_of(text.data);
    struct buffer sorted = written(profile, FORMAT_COLLAPSED);
    struct buffer packed = written(profile, FORMAT_COLLAPSED_GZIP);
    uLongf zlib_size = text.size;
    assert_int_equal(
        compress2((Bytef *)text.data, &zlib_size, (Bytef *)sorted.data, sorted.size, 1), Z_OK);
    assert_true(unpacks_to(&packed, sorted.data, sorted.size));
    assert_in_range(packed.size, 1, zlib_size);
    buffer_free(&text);
    buffer_free(&sorted);
    buffer_free(&packed);
    profile_destroy(profile);
}

/* Fibonacci weights make the deepest tree. */
static void codes_stay_complete_within_their_limit(void **state) {
    (void)state;
    uint32_t frequencies[19] = {1, 1};
    for (size_t i = 2; i < COUNT_OF(frequencies); i++)
        frequencies[i] = frequencies[i - 1] + frequencies[i - 2];
    for (unsigned limit = 7; limit <= HUFFMAN_MAX_BITS; limit++) {
        struct huffman_code codes[COUNT_OF(frequencies)];
        huffman_build(frequencies, COUNT_OF(frequencies), limit, codes);
        unsigned space = 0;
        for (size_t i = 0; i < COUNT_OF(codes); i++) {
            assert_in_range(codes[i].size, 1, limit);
            space += 1U << (limit - codes[i].size);
        }
        assert_int_equal(space, 1U << limit);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(zlib_unpacks_whatever_is_written),
        cmocka_unit_test(stacks_pack_at_least_as_well_as_with_zlib_at_its_fastest),
        cmocka_unit_test(codes_stay_complete_within_their_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
