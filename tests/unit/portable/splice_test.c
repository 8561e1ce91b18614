/* Stacks are written leaf first. A native frame is a letter for its library and a name: `a` is the
 * application, `c` the C library, `j` the JVM and `i` its interpreter. A Java method in capitals is
 * native, and is implemented by the function of the same name. */
#include "agent/jvm/portable/splice.h"
#include "tests/unit/unit.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST = 16
};

struct written_stack {
    char text[128];
    struct named_method methods[MOST];
    struct frame frames[MOST];
    const struct frame *pointers[MOST];
    struct stack stack;
};

static void parse(struct written_stack *written, const char *text, bool is_java,
                  enum walk_end end) {
    *written = (struct written_stack){.stack = {.frames = written->pointers, .end = end}};
    (void)snprintf(written->text, sizeof written->text, "%s", text);
    char *rest = written->text;
    for (const char *word; (word = strtok_r(rest, " ", &rest));) {
        uint32_t at = written->stack.depth++;
        written->methods[at] = (struct named_method){{.name = word}, isupper(*word), 0};
        written->frames[at] = (struct frame){.kind = is_java ? FRAME_JAVA : FRAME_NATIVE,
                                             .method = &written->methods[at].names};
        written->pointers[at] = &written->frames[at];
    }
}

static enum code_owner owner(void *context, const struct frame *frame) {
    (void)context;
    char library = frame->method->name[0];
    return code_owner_of(library == 'c'   ? "libc.so.6"
                         : library == 'j' ? "libjvm.so"
                         : library == 'i' ? "libj9vm29.so"
                                          : "libapp.so");
}

static bool implements(void *context, const struct frame *frame,
                       const struct named_method *method) {
    (void)context;
    return strcmp(frame->method->name + 1, method->names.name) == 0;
}

static void check(enum java_timing timing, const char *native_text, enum walk_end native_end,
                  const char *java_text, enum walk_end java_end, const char *expected) {
    struct written_stack native, java;
    parse(&native, native_text, false, native_end);
    parse(&java, java_text, true, java_end);
    const struct frame *frames[2 * MOST + 1];
    const struct native_facts facts = {owner, implements, NULL};
    struct stack stack = splice_stacks(&native.stack, &java.stack, timing, &facts, frames);

    struct buffer text = {0};
    for (uint32_t i = 0; i < stack.depth; i++)
        buffer_printf(&text, "%s ", frames[i] ? frames[i]->method->name : walk_end_name(stack.gap));
    buffer_append_text(&text, walk_end_name(stack.end));
    assert_string_equal(text.data, expected);
    buffer_free(&text);
}

static void check_whole(enum java_timing timing, const char *native, const char *java,
                        const char *expected) {
    check(timing, native, WALK_UNKNOWN_CODE, java, WALK_ROOT, expected);
}

static void native_frames_go_under_their_own_method(void **state) {
    (void)state;
    check_whole(JAVA_LATER, "cread aleaf aF", "F main", "cread aleaf aF F main root");
    check_whole(JAVA_LATER, "jget aF icall jstart", "F main", "aF F main root");
    check_whole(JAVA_AFTER_WORK, "cread aF", "F main", "cread aF F main root");
}

static void any_other_caller_is_marked(void **state) {
    (void)state;
    check_whole(JAVA_LATER, "aleaf aF", "G main", "aleaf aF unproven_caller G main root");
    check_whole(JAVA_LATER, "aleaf aF", "g F main", "aleaf aF unproven_caller g F main root");
    check_whole(JAVA_UNSTEADY, "aleaf aF", "F main", "aleaf aF unproven_caller F main root");
}

static void the_jvms_own_frames_count_for_their_java_caller(void **state) {
    (void)state;
    check_whole(JAVA_LATER, "cmalloc jnew jrun jstart cclone", "f main", "f main root");
    check_whole(JAVA_LATER, "cmemcpy", "f main", "f main root");
}

static void native_callers_of_java_code_keep_their_place(void **state) {
    (void)state;
    check_whole(JAVA_LATER, "aG jrun aup aF jrun", "G back F main", "aG G back aup aF F main root");
    check_whole(JAVA_LATER, "jrun aup aF jrun", "back F main", "back aup aF F main root");
    check_whole(JAVA_LATER, "jrun aup aF jrun", "main", "main root");
}

static void work_is_not_blamed_on_the_sleep_that_follows(void **state) {
    (void)state;
    check_whole(JAVA_AFTER_WORK, "", "SLEEP main", "no_java_frames");
    check_whole(JAVA_AFTER_WORK, "aleaf aF", "SLEEP main", "aleaf aF no_java_frames");
}

static void frames_of_one_moment_need_no_proof(void **state) {
    (void)state;
    check_whole(JAVA_WITH_NATIVE, "atail icall", "F main", "atail F main root");
    check_whole(JAVA_WITH_NATIVE, "cmmap jgc irun jstart", "f main", "cmmap jgc f main root");
    check_whole(JAVA_WITH_NATIVE, "iget aF irun", "F main", "iget aF F main root");
    check(JAVA_WITH_NATIVE, "aleaf", WALK_NO_UNWIND_INFO, "F main", WALK_ROOT,
          "aleaf no_unwind_info F main root");
}

static void a_stack_without_java_frames_says_whether_it_should_have_some(void **state) {
    (void)state;
    check(JAVA_LATER, "jgc cclone", WALK_ROOT, "", WALK_ROOT, "jgc cclone root");
    check(JAVA_LATER, "aF", WALK_UNKNOWN_CODE, "", WALK_ROOT, "aF no_java_frames");
    check(JAVA_LATER, "jrun cclone", WALK_ROOT, "", WALK_OVERLOADED, "overloaded");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(native_frames_go_under_their_own_method),
        cmocka_unit_test(any_other_caller_is_marked),
        cmocka_unit_test(the_jvms_own_frames_count_for_their_java_caller),
        cmocka_unit_test(native_callers_of_java_code_keep_their_place),
        cmocka_unit_test(work_is_not_blamed_on_the_sleep_that_follows),
        cmocka_unit_test(frames_of_one_moment_need_no_proof),
        cmocka_unit_test(a_stack_without_java_frames_says_whether_it_should_have_some),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
