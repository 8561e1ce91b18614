#include "cli/profiles/query/moment.h"

#include "output/utc.h"
#include "support/clock.h"
#include "support/units.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define DAY (86400 * SECOND)

static bool skip(const char **at, const char *word) {
    if (strncasecmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

static void skip_spaces(const char **at) {
    *at += strspn(*at, " \t");
}

/* The day, counted from 1970, that the calendar of the moment's zone shows at `time`. */
static int64_t day_at(const struct moment *moment, int64_t time) {
    time_t seconds = time / SECOND;
    struct tm local = {0};
    localtime_r(&seconds, &local);
    return (seconds + (moment->has_zone ? moment->zone_offset : local.tm_gmtoff)) / (DAY / SECOND);
}

static int64_t on_day(const struct moment *moment, int64_t day) {
    time_t seconds = day * (DAY / SECOND) + moment->time / SECOND;
    if (moment->has_zone) {
        seconds -= moment->zone_offset;
    } else {
        struct tm fields = {0};
        gmtime_r(&seconds, &fields);
        fields.tm_isdst = -1;
        seconds = mktime(&fields);
    }
    return seconds >= INT64_MAX / SECOND ? INT64_MAX : seconds * SECOND + moment->time % SECOND;
}

int64_t moment_latest(const struct moment *moment, int64_t limit) {
    int64_t day = day_at(moment, limit);
    return on_day(moment, on_day(moment, day) <= limit ? day : day - 1);
}

int64_t moment_earliest(const struct moment *moment, int64_t limit) {
    int64_t day = day_at(moment, limit);
    return on_day(moment, on_day(moment, day) >= limit ? day : day + 1);
}

static bool parse_date(const char **text, int64_t *days) {
    const char *at = *text;
    int year, month, day;
    if (!utc_read_digits(&at, 4, &year))
        return false;
    const char *separator = *at == '-' ? "-" : *at == '/' ? "/" : "";
    if (!skip(&at, separator) || !utc_read_digits(&at, 2, &month) || !skip(&at, separator) ||
        !utc_read_digits(&at, 2, &day) || isdigit((unsigned char)*at) ||
        !utc_days_since_1970(year, month, day, days))
        return false;
    *text = at;
    return true;
}

/* Reads what follows the seconds, and sets the precision to that of the last digit. */
static int64_t parse_fraction(const char **at, struct moment *moment) {
    const char *start = *at;
    int64_t fraction = utc_read_fraction(at);
    moment->precision = SECOND;
    for (const char *digit = start + 1; digit < *at && moment->precision > 1; digit++)
        moment->precision /= 10;
    return fraction;
}

/* `14:02`, `9:05:30.25`, `2pm`, `2:02 PM`; after a date, also `140230`. */
static bool parse_clock(const char **at, struct moment *moment) {
    int hour, minute = 0, second = 0;
    if (!utc_read_digits(at, 2, &hour) && !utc_read_digits(at, 1, &hour))
        return false;
    const char *separator = moment->has_day && **at != ':' ? "" : ":";
    int64_t fraction = 0;
    moment->precision = 3600 * SECOND;
    if (skip(at, separator) && utc_read_digits(at, 2, &minute)) {
        moment->precision = 60 * SECOND;
        if (skip(at, separator) && utc_read_digits(at, 2, &second))
            fraction = parse_fraction(at, moment);
    }
    if ((*at)[-1] == ':')
        return false;
    skip_spaces(at);
    bool is_afternoon = skip(at, "pm");
    if (is_afternoon || skip(at, "am")) {
        if (hour < 1 || hour > 12)
            return false;
        hour = hour % 12 + (is_afternoon ? 12 : 0);
    } else if (!moment->has_day && moment->precision > 60 * SECOND) {
        return false;
    }
    moment->time = ((hour * 60 + minute) * 60 + second) * SECOND + fraction;
    return minute < 60 && second <= 60 && moment->time <= DAY;
}

static bool parse_zone(const char **at, struct moment *moment) {
    skip_spaces(at);
    moment->has_zone = skip(at, "Z") || skip(at, "UTC") || skip(at, "GMT");
    int sign = skip(at, "+") ? 1 : skip(at, "-") ? -1 : 0;
    int hours, minutes = 0;
    if (sign == 0)
        return true;
    if (!utc_read_digits(at, 2, &hours) && !utc_read_digits(at, 1, &hours))
        return false;
    bool has_colon = skip(at, ":");
    if (!utc_read_digits(at, 2, &minutes) && has_colon)
        return false;
    moment->has_zone = true;
    moment->zone_offset = sign * (hours * 3600 + minutes * 60);
    return hours <= 14 && minutes < 60;
}

/* `10m ago`, `-10m` or `now-10m`. */
static bool parse_relative(const char *text, int64_t now, int64_t *time) {
    char length[64];
    size_t size = strlen(text);
    if (size > 3 && strcasecmp(text + size - 3, "ago") == 0)
        size -= text[size - 4] == ' ' ? 4 : 3;
    else if (skip(&text, "now-") || skip(&text, "-"))
        size = strlen(text);
    else
        return false;
    int64_t back;
    if (snprintf(length, sizeof length, "%.*s", (int)size, text) >= (int)sizeof length ||
        !parse_time(length, 0, &back, NULL))
        return false;
    *time = back < now ? now - back : 0;
    return true;
}

/* Ten digits are enough to tell seconds since 1970 from a date. */
static bool parse_epoch(const char *text, struct moment *moment) {
    bool is_marked = skip(&text, "@");
    char digits[24];
    uint64_t seconds;
    size_t size = strspn(text, "0123456789");
    snprintf(digits, sizeof digits, "%.*s", (int)size, text);
    if ((!is_marked && size != 10) || size >= sizeof digits ||
        !parse_count(digits, 0, INT64_MAX / SECOND - 1, &seconds, NULL))
        return false;
    text += size;
    moment->time = (int64_t)seconds * SECOND + parse_fraction(&text, moment);
    return *text == '\0' && isdigit((unsigned char)text[-1]);
}

bool moment_parse(const char *text, int64_t now, struct moment *moment) {
    *moment = (struct moment){.is_given = true, .has_day = true, .time = now, .precision = SECOND};
    skip_spaces(&text);
    if (strcasecmp(text, "now") == 0 || parse_relative(text, now, &moment->time) ||
        parse_epoch(text, moment))
        return true;
    int64_t day = 0;
    bool is_yesterday = skip(&text, "yesterday");
    bool is_named_day = is_yesterday || skip(&text, "today");
    moment->has_day = is_named_day || parse_date(&text, &day);
    moment->time = 0;
    moment->precision = DAY;
    skip_spaces(&text);
    bool has_clock = !moment->has_day || skip(&text, "T") || isdigit((unsigned char)*text);
    if ((has_clock && !parse_clock(&text, moment)) || !parse_zone(&text, moment))
        return false;
    if (moment->has_day)
        moment->time = on_day(moment, is_named_day ? day_at(moment, now) - is_yesterday : day);
    skip_spaces(&text);
    return *text == '\0';
}

static struct tm local_time(int64_t time) {
    struct tm fields = {0};
    localtime_r(&(time_t){time / SECOND}, &fields);
    return fields;
}

static void append_time(struct time_text *out, const char *format, int64_t time, bool is_exact) {
    struct tm fields = local_time(time);
    size_t size = strlen(out->text);
    size += strftime(out->text + size, sizeof out->text - size, format, &fields);
    if (is_exact)
        snprintf(out->text + size, sizeof out->text - size, ".%03d",
                 (int)(time % SECOND / MILLISECOND));
}

struct time_text format_moment(int64_t time) {
    struct time_text out = {""};
    append_time(&out, "%F %T", time, true);
    return out;
}

struct time_text format_period(int64_t start, int64_t end, bool is_exact) {
    struct tm first = local_time(start), last = local_time(end);
    bool is_one_day = first.tm_year == last.tm_year && first.tm_yday == last.tm_yday;
    struct time_text out = {""};
    append_time(&out, "%F %T", start, is_exact);
    append_time(&out, is_one_day ? " to %T" : " to %F %T", end, is_exact);
    append_time(&out, " %Z", end, false);
    return out;
}
