/* Messages for the user, on standard error. */
#pragma once

#include "support/common.h"

#include <stdarg.h>

/* Prints `sampler: ...` and a newline, in place of any progress line. Control characters in the
 * text are replaced. */
void report(const char *format, ...) PRINTF_LIKE(1, 2);
void report_list(const char *format, va_list values) PRINTF_LIKE(1, 0);
/* The same, and returns STATUS_FAILURE. */
int report_failure(const char *format, ...) PRINTF_LIKE(1, 2);
