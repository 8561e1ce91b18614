#include "support/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool fail(struct error *error, const char *format, ...) {
    if (!error)
        return false;
    /* Formatted aside, because an argument may be the text that is being replaced. */
    struct error formatted;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(formatted.text, sizeof formatted.text, format, arguments);
    va_end(arguments);
    *error = formatted;
    return false;
}

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

bool error_is_out_of_memory(const struct error *error) {
    return ends_with(error->text, "out of memory") || ends_with(error->text, strerror(ENOMEM));
}
