#include "cli/push/otlp_answer.h"
#include "support/clock.h"
#include "tests/unit/unit.h"

/* A google.rpc.Status whose RetryInfo says 2.5 s. */
#define RETRY_INFO "CAgaNgoodHlwZS5nb29nbGVhcGlzLmNvbS9nb29nbGUucnBjLlJldHJ5SW5mbxIKCggIAhCAyrXuAQ"

static struct answer judge_grpc(const char *status, const char *message, const char *details,
                                const char *bytes, size_t size) {
    struct buffer body = {0}, text = {0};
    struct answer answer = {0};
    buffer_append(&body, bytes, size);
    otlp_judge(&(struct otlp_response){200, &body, true, status, message, details}, &answer, &text);
    buffer_free(&body);
    buffer_free(&text);
    return answer;
}

static void exhaustion_is_retried_only_on_invitation(void **state) {
    (void)state;
    struct answer invited = judge_grpc("8", "", RETRY_INFO, "", 0);
    assert_int_equal(invited.verdict, VERDICT_BUSY);
    assert_int_equal(invited.retry_after, 2500 * MILLISECOND);
    assert_int_equal(judge_grpc("8", "quota", "", "", 0).verdict, VERDICT_REFUSED);
    assert_int_equal(judge_grpc("8", "message larger than max", "", "", 0).verdict,
                     VERDICT_TOO_LARGE);
}

static void a_success_needs_its_status_and_may_be_partial(void **state) {
    (void)state;
    static const char one_rejected[] = {0, 0, 0, 0, 4, 0x0a, 2, 0x08, 1};
    struct answer partial = judge_grpc("0", "", "", one_rejected, sizeof one_rejected);
    assert_true(partial.verdict == VERDICT_ACCEPTED && partial.has_loss);
    assert_int_equal(judge_grpc("", "", "", "", 0).verdict, VERDICT_MISTAKE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exhaustion_is_retried_only_on_invitation),
        cmocka_unit_test(a_success_needs_its_status_and_may_be_partial),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
