#include "agent/options/options.h"
#include "agent/sources/sources.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    REQUIRE(text);
    struct options options;
    struct error error = {""};
    if (options_parse(text, source_event_type, &options, &error)) {
        REQUIRE(strcmp(options.text, text) == 0);
        REQUIRE(!options.file != !options.dir);
        REQUIRE(!options.dir || options.loop > 0);
        bool is_any_on = false;
        for (unsigned event = 0; source_event_type(event); event++) {
            is_any_on |= options.events[event].is_on;
            REQUIRE(options.events[event].rate >= source_event_type(event)->least_rate);
        }
        REQUIRE(is_any_on && options.depth > 0);
        for (size_t i = 0; i < options.tag_count; i++)
            REQUIRE(*options.tags[i].key && *options.tags[i].value);
        options_free(&options);
    } else {
        REQUIRE(strstr(error.text, "option"));
    }
    free(text);
    return 0;
}
