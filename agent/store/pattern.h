/* The `%` patterns of file= and dir=. Not signal-safe. */
#pragma once

#include "output/window/name.h"
#include "support/buffer.h"
#include "support/error.h"

enum pattern_field {
    PATTERN_TIME = 1,
    PATTERN_EVENT = 2,
    PATTERN_NUMBER = 4,
};

/* Checks `text` and fills in what is the same for every window: %p, %h and %{NAME}. Appends the
 * rest, still a pattern, to `pattern`, and adds the fields that it holds to `*fields`. */
bool pattern_prepare(const char *text, const struct window_id *process, struct buffer *pattern,
                     unsigned *fields, struct error *error);

/* Appends the path that a prepared pattern gives a window. */
void pattern_expand(const char *pattern, const struct window_id *id, uint64_t number,
                    struct buffer *path);

/* The size of a prepared pattern's leading folders that every window shares, with their last `/`.
 */
size_t pattern_fixed_folder_size(const char *pattern);

/* Appends `path`, with `text` put before the suffix that names its format. */
void path_with_infix(const char *path, const char *text, struct buffer *result);
