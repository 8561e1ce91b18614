#include "output/gzip_writer.h"
#include "tests/unit/output/gunzip.h"
#include "tests/unit/output/profiles.h"

#include <errno.h>

static void append_noise(struct buffer *text, size_t size, uint32_t alphabet, uint64_t *seed) {
    while (size-- > 0)
        buffer_append_byte(text, (unsigned char)random_below(seed, alphabet));
}

static void pieces_of_any_size_unpack_to_the_whole(void **state) {
    (void)state;
    for (uint64_t round = 0; round < 27; round++) {
        uint64_t seed = round << 32;
        struct buffer packed = {0}, whole = {0};
        struct sink sink = sink_to_buffer(&packed);
        struct sink *gzip = gzip_writer_open(NULL, &sink);
        for (uint64_t pieces = round; pieces > 0; pieces--) {
            size_t size = random_below(&seed, 1U << random_below(&seed, 19)) + 1;
            append_noise(&whole, size, 1U << round % 9, &seed);
            assert_true(sink_write(gzip, whole.data + whole.size - size, size));
        }
        assert_true(gzip_writer_close(gzip));
        assert_true(unpacks_to(&packed, whole.data, whole.size));
        buffer_free(&packed);
        buffer_free(&whole);
    }
}

static void a_failure_on_either_side_reaches_the_other(void **state) {
    (void)state;
    uint64_t seed = 1;
    struct buffer noise = {0}, packed = {0};
    append_noise(&noise, 200000, 256, &seed);
    struct sink closed = sink_to_descriptor(-1);
    struct sink *gzip = gzip_writer_open(NULL, &closed);
    assert_false(sink_write(gzip, noise.data, noise.size));
    assert_false(gzip_writer_close(gzip));
    assert_int_equal(closed.failure, EBADF);

    struct sink sink = sink_to_buffer(&packed);
    gzip = gzip_writer_open(NULL, &sink);
    sink_fail(gzip, ENOMEM);
    assert_false(gzip_writer_close(gzip));
    assert_int_equal(sink.failure, ENOMEM);
    assert_int_equal(packed.size, 0);
    buffer_free(&noise);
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_of_any_size_unpack_to_the_whole),
        cmocka_unit_test(a_failure_on_either_side_reaches_the_other),
        cmocka_unit_test(stacks_pack_at_least_as_well_as_with_zlib_at_its_fastest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
