#include "output/collapsed_parser.h"
#include "tests/unit/output/profiles.h"

static void neighbouring_lines_share_only_whole_frames(void **state) {
    (void)state;
    assert_collapses_to(profile_of("a;b 1\na;bc 2\na;b 4\na;b;c 8\na 16\nab;c 32\n"),
                        "a 16\na;b 5\na;b;c 8\na;bc 2\nab;c 32\n");
}

static void missing_names_are_called_unknown(void **state) {
    (void)state;
    assert_collapses_to(profile_of("a;;b 1\na;b; 2\n 4\nzero 0\n"),
                        "[unknown] 4\na;[unknown];b 1\na;b 2\n");
}

static void assert_any_pieces_give(const char *bytes, size_t size, size_t smallest,
                                   const char *expected) {
    for (size_t piece = smallest; piece <= size; piece++) {
        struct tally tally = {.profile = profile_create()};
        struct collapsed_parser *parser = collapsed_parser_create(&tally, SIDE_NONE);
        for (size_t at = 0; at < size; at += piece)
            assert_true(collapsed_parser_feed(parser, bytes + at, smaller(piece, size - at), NULL));
        assert_int_equal(collapsed_parser_line(parser), 3);
        assert_true(collapsed_parser_finish(parser, NULL));
        for (size_t i = 0; i < tally.count; i++)
            profile_add(tally.profile, tally.counts[i].node, tally.counts[i].count);
        assert_collapses_to(tally.profile, expected);
        collapsed_parser_destroy(parser);
        tally_free(&tally);
    }
}

static void pieces_may_end_anywhere(void **state) {
    (void)state;
    const char *expected = "a;\xf0\x9f\x98\x80 12\nb 3\n";
    const char utf8[] = "\xef\xbb\xbf"
                        "a;\xf0\x9f\x98\x80 12\r\n\r\nb 3";
    const uint16_t utf16[] = u"\ufeffa;\U0001f600 12\r\n\r\nb 3";
    assert_any_pieces_give(utf8, sizeof utf8 - 1, 1, expected);
    assert_any_pieces_give((const char *)utf16, sizeof utf16 - 2, 2, expected);
}

static void repeated_stacks_take_no_more_memory(void **state) {
    (void)state;
    struct tally tally = {.profile = profile_of("a;b 0")};
    for (uint32_t i = 0; i < 1000000; i++)
        assert_true(tally_add(&tally, PROFILE_FIRST_NODE + i % 2, 1, NULL));
    assert_in_range(tally.capacity, 2, 10000);
    for (size_t i = 0; i < tally.count; i++)
        profile_add(tally.profile, tally.counts[i].node, tally.counts[i].count);
    assert_collapses_to(tally.profile, "a 500000\na;b 500000\n");
    tally_free(&tally);
}

static void a_file_cut_anywhere_is_refused_and_counts_nothing(void **state) {
    (void)state;
    struct profile *profile = profile_of("main;work 3\nmain;rest 4\n");
    for (enum profile_format format = FORMAT_COLLAPSED_GZIP; format <= FORMAT_PPROF; format += 2) {
        struct buffer packed = written(profile, format);
        for (size_t size = 1; size < packed.size; size++) {
            assert_false(profile_read_bytes(profile, packed.data, size, "cut", NULL));
            assert_int_equal(profile_total(profile), 7);
        }
        buffer_free(&packed);
    }
    profile_destroy(profile);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(neighbouring_lines_share_only_whole_frames),
        cmocka_unit_test(missing_names_are_called_unknown),
        cmocka_unit_test(pieces_may_end_anywhere),
        cmocka_unit_test(repeated_stacks_take_no_more_memory),
        cmocka_unit_test(a_file_cut_anywhere_is_refused_and_counts_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
