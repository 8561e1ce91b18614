#include "cli/jvm/replies.h"
#include "cli/jvm/status_reply.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>

static void each_jdks_success_is_recognized(void **state) {
    (void)state;
    assert_true(hotspot_reply_is_success("0\n0\n", NULL));
    assert_true(hotspot_reply_is_success("0\nreturn code: 0\n", NULL));
    assert_true(openj9_reply_is_success("ATTACH_ACK", NULL));
}

static void failures_keep_the_jvms_reason(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "hung up"},
        {"hello", "no sense"},
        {"0\n", "no reason"},
        {"-1\n", "no reason"},
        {"0\n-1\n", "standard error"},
        {"0\nreturn code: -1\n", "standard error"},
        {"0\na.so was not loaded.\nlibz.so.1: missing\n", "loaded. libz.so.1: missing"},
    };
    struct error error;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(hotspot_reply_is_success(cases[i][0], &error));
        assert_non_null(strstr(error.text, cases[i][1]));
    }
    assert_false(openj9_reply_is_success("ATTACH_ERR AgentLoadException a.so", &error));
    assert_non_null(strstr(error.text, "a.so"));
}

static void assert_prints(void (*print)(FILE *, pid_t, const struct status_reply *),
                          const char *part) {
    char lines[] =
        "version=2\"\\\033\nfrom_the_future=1\nnonsense\nnotice.openj9_x=a \"b\"\n"
        "session=3\nsamples=1234\n"
        "cpu_nanoseconds=1500000000\nincomplete.bad_stack=2\nincomplete.a\"b=1\nsession=4\n";
    struct status_reply reply;
    status_parse(lines, &reply);
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    print(stream, 7, &reply);
    fclose(stream);
    if (!strstr(text, part))
        fail_msg("no %s in %s", part, text);
    free(text);
}

static void status_is_escaped_for_each_format(void **state) {
    (void)state;
    assert_prints(status_print_text, " 1,234\n");
    assert_prints(status_print_text, "Notice                   a \"b\"\n");
    assert_prints(status_print_json, "\"notices\": {\"openj9_x\": \"a \\\"b\\\"\"}");
    assert_prints(status_print_prometheus, "sampler_notice{pid=\"7\",key=\"openj9_x\"} 1\n");
    assert_prints(status_print_text, "Session 4\n");
    assert_prints(status_print_json, "\"version\": \"2\\\"\\\\?\"");
    assert_prints(status_print_json, "\"incomplete_by_reason\": {\"bad_stack\": 2}}, {");
    assert_prints(status_print_prometheus, "version=\"2\\\"\\\\?\"");
    assert_prints(status_print_prometheus,
                  "sampler_cpu_seconds_total{pid=\"7\",session=\"3\"} 1.500000000\n");
    assert_prints(status_print_prometheus, "session=\"3\",reason=\"bad_stack\"} 2\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_jdks_success_is_recognized),
        cmocka_unit_test(failures_keep_the_jvms_reason),
        cmocka_unit_test(status_is_escaped_for_each_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
