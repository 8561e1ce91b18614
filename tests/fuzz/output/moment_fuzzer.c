/* The input is the values of --from and --to, with a `|` between them. */
#include "cli/profiles/query/time_range.h"
#include "support/clock.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    char *to = text;
    const char *from = strsep(&to, "|");
    struct time_request request = {.now = 1900000000 * SECOND};
    struct time_range range;
    if (moment_parse(from, request.now, &request.from) &&
        (!to || moment_parse(to, request.now, &request.to)) &&
        time_request_resolve(&request, (struct time_range){0}, &range, NULL))
        REQUIRE(range.start >= 0 && range.start <= range.end);
    free(text);
    return 0;
}
