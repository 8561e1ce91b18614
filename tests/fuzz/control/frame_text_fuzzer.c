/* Class names come from applications, and frames from any profiler's files. */
#include "agent/profile/frame_names.h"
#include "output/generated_names.h"
#include "support/glob.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *name = strndup((const char *)data, size);
    REQUIRE(name);
    struct naming_style style = {.simple = size & 1, .dotted = size & 2, .raw = size & 4};
    struct buffer text = {0};
    naming_append_class(&style, name, &text);
    REQUIRE(text.size > 0 && strcspn(text.data, ";\n") == text.size);
    REQUIRE(glob_match_frame("*", text.data, text.size));
    glob_match_frame(name, text.data, text.size);
    REQUIRE(generated_name_normalize(name, strlen(name)) <= size);
    buffer_free(&text);
    free(name);
    return 0;
}
