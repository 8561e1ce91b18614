/* What `sampler push` reads from servers, and from OpenTelemetry's variables. */
#include "cli/push/otlp_answer.h"
#include "output/otlp/resource.h"
#include "support/clock.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void check_otlp(struct otlp_response response) {
    struct answer answer = {0};
    struct buffer text = {0};
    otlp_judge(&response, &answer, &text);
    REQUIRE(answer.verdict == VERDICT_ACCEPTED || text.size > 0);
    REQUIRE(answer.retry_after >= 0 && answer.retry_after <= (LONGEST_RETRY_AFTER + 1) * SECOND);
    buffer_free(&text);
}

static bool take_pair(void *size, const char *key, const char *value) {
    *(size_t *)size += strlen(key) + strlen(value);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct buffer body = {0};
    buffer_append(&body, data, size);
    const char *text = body.data ? body.data : "";
    static const long statuses[] = {200, 400, 404, 422};
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        REQUIRE(statuses[i] == 200 || verdict_of_response(statuses[i], text) != VERDICT_ACCEPTED);
        check_otlp((struct otlp_response){statuses[i], &body, false, "", "", ""});
    }
    const char *const grpc_statuses[] = {"0", "8", text};
    for (size_t i = 0; i < COUNT_OF(grpc_statuses); i++)
        check_otlp((struct otlp_response){200, &body, true, grpc_statuses[i], text, text});

    size_t taken = 0;
    otlp_parse_pairs(text, take_pair, &taken);
    REQUIRE(taken <= size);
    buffer_free(&body);
    return 0;
}
