#include "cli/report.h"

#include "cli/command.h"
#include "cli/progress.h"
#include "support/utf8.h"

#include <string.h>

void report_list(const char *format, va_list values) {
    char text[2048];
    vsnprintf(text, sizeof text, format, values);
    struct buffer printable = {0};
    utf8_append_printable(&printable, text, strlen(text));
    progress_clear();
    fflush(stdout);
    fprintf(stderr, "sampler: %s\n",
            printable.data && !printable.failed ? printable.data : "out of memory");
    buffer_free(&printable);
}

void report(const char *format, ...) {
    va_list values;
    va_start(values, format);
    report_list(format, values);
    va_end(values);
}

int report_failure(const char *format, ...) {
    va_list values;
    va_start(values, format);
    report_list(format, values);
    va_end(values);
    return STATUS_FAILURE;
}
