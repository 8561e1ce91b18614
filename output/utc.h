/* Instants in UTC, as ISO 8601. Free of the C library's time zone lock. Not signal-safe. */
#pragma once

#include "support/common.h"

struct utc_text {
    char text[48];
};

/* `2031-05-04T14:02:00Z`, with as many decimals, in threes, as the time needs. */
struct utc_text utc_format(int64_t time);
/* Takes only what utc_format() gives. */
bool utc_parse(const char *text, int64_t *time);

/* False for a day that does not exist, or one outside the years 1970 to 2261. */
bool utc_days_since_1970(int year, int month, int day, int64_t *days);
/* Reads exactly `digits` digits, and moves `*at` past them. */
bool utc_read_digits(const char **at, int digits, int *value);
/* Reads `.5` or `,5` as nanoseconds, or nothing as 0. */
int64_t utc_read_fraction(const char **at);
