/* Everything that the command reads from a JVM, which may be another user's. */
#include "cli/jvm/health.h"
#include "cli/jvm/replies.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void print_health(char *text) {
    static struct agent_health health;
    char *printed = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&printed, &size);
    REQUIRE(stream);
    health_parse(text, &health);
    health_print_text(stream, 1, &health);
    health_print_json(stream, 1, &health);
    health_print_prometheus(stream, 1, &health);
    fclose(stream);
    REQUIRE(strcspn(printed, "\033\r") == size);
    free(printed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char value[16];
    if (perf_data_find(data, size, "a.b", value, sizeof value))
        REQUIRE(strlen(value) < sizeof value);

    char *text = strndup((const char *)data, size);
    REQUIRE(text);
    struct error error = {""};
    REQUIRE(hotspot_reply_is_success(text, &error) || error.text[0]);
    REQUIRE(openj9_reply_is_success(text, &error) || error.text[0]);
    print_health(text);
    free(text);
    return 0;
}
