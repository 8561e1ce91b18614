/* Points in time, as people type and read them. Times are nanoseconds since 1970. */
#pragma once

#include "support/common.h"

#define MOMENT_EXAMPLES "14:02, 'yesterday 14:02', 2031-05-04T14:02:30Z or '10m ago'"

struct moment {
    bool is_given;
    bool has_day; /* otherwise `time` counts from some midnight, which the caller must choose */
    bool has_zone;
    int zone_offset; /* seconds east of UTC */
    int64_t time;
    int64_t precision; /* a minute for 14:02 */
};

bool moment_parse(const char *text, int64_t now, struct moment *moment);

/* For a moment without a day: the last time that the clock showed it, up to `limit`, and the first
 * from `limit` on. */
int64_t moment_latest(const struct moment *moment, int64_t limit);
int64_t moment_earliest(const struct moment *moment, int64_t limit);

struct time_text {
    char text[96];
};

/* In local time, as --from takes it: `2031-05-04 14:02:00.250`. */
struct time_text format_moment(int64_t time);
/* `2031-05-04 14:02:00 to 14:05:00 CEST`, and with `is_exact` to the millisecond. */
struct time_text format_period(int64_t start, int64_t end, bool is_exact);
