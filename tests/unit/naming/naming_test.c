#include "agent/profile/frame_names.h"
#include "support/utf8.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>

/* These two stand in for the module table. */
void modules_append_name(struct modules *modules, struct native_address address,
                         struct buffer *name) {
    (void)modules;
    buffer_append_text(name, address.offset ? "libz.so.1+0x1a40" : "inflate");
}

const char *modules_file_name(struct modules *modules, uint32_t module) {
    (void)modules;
    (void)module;
    return "libz.so.1";
}

#define STYLE(...) (&(struct naming_style){__VA_ARGS__})

static struct buffer text;

static void assert_text(const char *expected) {
    assert_string_equal(text.data, expected);
    buffer_free(&text);
}

static void java_frames_follow_the_style(void **state) {
    (void)state;
    struct java_method method = {"a/b/C", "run", "(La/D;)V", "C.java", false};
    struct frame frame = {.kind = FRAME_INLINED, .line = 7, .method = &method};
    naming_append_frame(STYLE(0), NULL, &frame, &text);
    assert_text("a/b/C.run");
    naming_append_frame(STYLE(.dotted = true, .annotate = true), NULL, &frame, &text);
    assert_text("a.b.C.run");
    frame.kind = FRAME_C1;
    naming_append_frame(STYLE(.simple = true, .signatures = true, .lines = true, .annotate = true),
                        NULL, &frame, &text);
    assert_text("C.run(La/D|)V");
}

static void generated_classes_are_normalized_unless_raw(void **state) {
    (void)state;
    struct java_method method = {"a/C$$Lambda$3/0x0000000800c01000", "run", "()V", "", false};
    struct frame frame = {.kind = FRAME_COMPILED, .method = &method};
    naming_append_frame(STYLE(0), NULL, &frame, &text);
    assert_text("a/C$$Lambda.run");
    naming_append_frame(STYLE(.raw = true, .simple = true), NULL, &frame, &text);
    assert_text("C$$Lambda$3/0x0000000800c01000.run");
    assert_false(naming_hides(STYLE(0), &frame));
    assert_true(naming_hides(STYLE(.no_hidden = true), &frame));
    method.class_name = "java/lang/invoke/LambdaForm$Name";
    assert_false(naming_hides(STYLE(.no_hidden = true), &frame));
    method.is_hidden = true;
    assert_true(naming_hides(STYLE(.no_hidden = true), &frame));
}

static void native_frames_name_their_library_once(void **state) {
    (void)state;
    struct frame frame = {.kind = FRAME_NATIVE};
    naming_append_frame(STYLE(.annotate = true), NULL, &frame, &text);
    assert_text("inflate");
    naming_append_frame(STYLE(.library = true), NULL, &frame, &text);
    assert_text("libz.so.1`inflate");
    frame.native.offset = 0x1a40;
    naming_append_frame(STYLE(.library = true), NULL, &frame, &text);
    assert_text("libz.so.1+0x1a40");
}

static void classes_labels_and_markers(void **state) {
    (void)state;
    naming_append_class(STYLE(0), "[[I", &text);
    assert_text("int[][]");
    naming_append_class(STYLE(.dotted = true), "[Ljava/lang/String;", &text);
    assert_text("java.lang.String[]");
    naming_append_class(STYLE(0), "La/C$$Lambda.0x00007f3c2c000a00;", &text);
    assert_text("a/C$$Lambda");
    naming_append_label("a=b", "c=d", &text);
    assert_text("[a_b=c=d]");
    naming_append_walk_end(WALK_TRUNCATED, &text);
    assert_text("[truncated]");
}

static void awkward_text_is_made_safe(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "[unknown]"},
        {"adds 1 and 2", "adds 1 and_2"},
        {"version 1.5", "version_1.5"},
        {"wide\u00a07", "wide_7"},
        {"#comment ", "_comment_"},
        {"\xed\xa0\xbd\xed\xb8\x80", "\U0001f600"},
        {"\xed\xa0\xbdx", "\ufffdx"},
        {"nul\xc0\x80", "nul_"},
        {"\xc0\xbb", "\ufffd\ufffd"},
        {"cut\xe2\x82", "cut\ufffd\ufffd"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        naming_append_plain(cases[i][0], &text);
        assert_text(cases[i][1]);
    }
}

static void safe_text_is_left_alone_the_second_time(void **state) {
    (void)state;
    static const char alphabet[] = "a1 .;#\n\xed\xa0\xb8\x80\xc0\xf0\x9f\xff";
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        char name[9] = "";
        for (size_t i = 0; i < sizeof name - 1; i++)
            name[i] = alphabet[rand_r(&seed) % sizeof alphabet];
        struct buffer first = {0};
        naming_append_plain(name, &first);
        assert_int_equal(strcspn(first.data, ";\n\xc0\xff"), first.size);
        utf8_append_printable(&text, first.data, first.size);
        assert_text(first.data);
        naming_append_plain(first.data, &text);
        assert_text(first.data);
        buffer_free(&first);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(java_frames_follow_the_style),
        cmocka_unit_test(generated_classes_are_normalized_unless_raw),
        cmocka_unit_test(native_frames_name_their_library_once),
        cmocka_unit_test(classes_labels_and_markers),
        cmocka_unit_test(awkward_text_is_made_safe),
        cmocka_unit_test(safe_text_is_left_alone_the_second_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
