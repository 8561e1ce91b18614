/* Why something failed, in one line for the user. */
#pragma once

#include "support/common.h"

struct error {
    char text[512];
};

/* Returns false, so that a function can end with `return fail(error, ...)`. `error` may be NULL. */
bool fail(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Whether the cause, which ends the text, is one that further work would only meet again. */
bool error_is_out_of_memory(const struct error *error);
