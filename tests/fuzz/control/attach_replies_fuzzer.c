/* Everything that the command reads from a JVM, which may be another user's. */
#include "cli/jvm/replies.h"
#include "cli/jvm/status_reply.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void print_status(char *text) {
    static struct status_reply reply;
    char *printed = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&printed, &size);
    REQUIRE(stream);
    status_parse(text, &reply);
    status_print_text(stream, 1, &reply);
    status_print_json(stream, 1, &reply);
    status_print_prometheus(stream, 1, &reply);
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
    print_status(text);
    free(text);
    return 0;
}
