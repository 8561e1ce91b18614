/* The patterns that options hold: those of paths, and globs for frames. */
#include "agent/store/pattern.h"
#include "support/glob.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void check_path(const char *text) {
    const struct window_id id = {.start = 1, .pid = 2, .host = "a%t", .event = "cpu"};
    struct buffer pattern = {0};
    struct buffer path = {0};
    struct buffer infixed = {0};
    struct error error = {""};
    unsigned fields = 0;
    if (!pattern_prepare(text, &id, &pattern, &fields, &error)) {
        REQUIRE(error.text[0]);
    } else if (pattern.size > 0) {
        REQUIRE(pattern_fixed_folder_size(pattern.data) <= pattern.size);
        pattern_expand(pattern.data, &id, UINT64_MAX, &path);
        REQUIRE(strchr(text, '%') || strcmp(path.data, text) == 0);
        path_with_infix(path.data, ".wall", &infixed);
        REQUIRE(infixed.size > path.size);
    }
    buffer_free(&pattern);
    buffer_free(&path);
    buffer_free(&infixed);
}

static void check_glob(const char *glob, const char *frame, size_t size) {
    bool matches = glob_match(glob, frame, size);
    REQUIRE(glob_match_frame(glob, frame, size) || !matches);
    REQUIRE(glob_match("*", frame, size));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *line_end = size ? memchr(data, '\n', size) : NULL;
    char *line = strndup((const char *)data, line_end ? (size_t)(line_end - data) : size);
    REQUIRE(line);
    check_path(line);
    if (line_end)
        check_glob(line, (const char *)line_end + 1, size - (size_t)(line_end + 1 - data));
    free(line);
    return 0;
}
