#include "cli/progress.h"

#include "support/clock.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"
#define PERIOD (100 * MILLISECOND)

static int64_t next_time;
static bool is_shown;

void progress_show(const char *format, ...) {
    int64_t now = clock_now(CLOCK_MONOTONIC);
    if (next_time == 0)
        next_time = isatty(STDERR_FILENO) ? now + PERIOD : INT64_MAX;
    if (now < next_time)
        return;
    next_time = now + PERIOD;
    char text[80];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    fprintf(stderr, ERASE_LINE "%s", text);
    is_shown = true;
}

void progress_clear(void) {
    if (is_shown)
        fputs(ERASE_LINE, stderr);
    is_shown = false;
}
