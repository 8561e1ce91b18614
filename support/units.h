/* Times and sizes as people type them. Independent of the locale. Not signal-safe. */
#pragma once

#include "support/error.h"

/* `10ms`, `1.5s`, `1h30m`, `7d`: ns, us, ms, s, m, h, d and w, or their long names, in any case.
 * A bare number counts `bare_unit` nanoseconds; with `bare_unit` 0 only a bare 0 is allowed.
 * The error says what is expected, and leaves it to the caller to name the option and the text. */
bool parse_time(const char *text, int64_t bare_unit, int64_t *time, struct error *error);

/* `512`, `64k`, `1.5 GiB`, `10MB`: all units are powers of 1024. At most INT64_MAX. */
bool parse_size(const char *text, uint64_t *size, struct error *error);

/* Decimal digits alone. */
bool parse_count(const char *text, uint64_t minimum, uint64_t maximum, uint64_t *count,
                 struct error *error);

/* Returned by value, so that a call can be an argument: printf("%s", format_time(t).text). */
struct unit_text {
    char text[32];
};

/* Rounded for reading: `10 ms`, `1.25 s`, `2 min 5 s`, `7 d`; `512 B`, `1.5 MiB`; `1,234,567`. */
struct unit_text format_time(int64_t time);
struct unit_text format_size(uint64_t size);
struct unit_text format_count(uint64_t count);
