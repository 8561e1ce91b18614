#include "support/error.h"

#include <stdarg.h>
#include <stdio.h>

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
