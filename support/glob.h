/* Patterns for frame names. Signal-safe. */
#pragma once

#include "support/common.h"

/* Whether all of the text matches. `*` is any run of characters, `?` is one UTF-8 character, and
 * all else is itself, so that `[GC*` and `int[]` need no escapes. Takes at most pattern × text
 * steps. */
bool glob_match(const char *pattern, const char *text, size_t size);

/* As glob_match(), for a frame: `.` and `/` match each other, and the pattern may leave out the
 * `_[j]`, `:840` and `(I)V` that naming options add. */
bool glob_match_frame(const char *pattern, const char *frame, size_t size);
