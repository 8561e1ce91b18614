/* One line on standard error that rewrites itself. Silent unless that is a terminal. */
#pragma once

#include "support/common.h"

/* Cheap to call often: shows nothing for the first moment, then at most ten lines a second. */
void progress_show(const char *format, ...) PRINTF_LIKE(1, 2);
void progress_clear(void);
