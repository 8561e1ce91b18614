#include "output/utc.h"

#include "support/clock.h"

#include <stdio.h>
#include <string.h>

enum {
    FIRST_YEAR = 1970,
    LAST_YEAR = 2261, /* 64 bits of nanoseconds end in the next */
    SECONDS_A_DAY = 86400,
};

static int days_in_year(int year) {
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) ? 366 : 365;
}

static int days_in_month(int year, int month) {
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month - 1] + (month == 2 && days_in_year(year) == 366);
}

struct utc_text utc_format(int64_t time) {
    time = time < 0 ? 0 : time;
    int second = (int)(time / SECOND % SECONDS_A_DAY);
    int day = (int)(time / SECOND / SECONDS_A_DAY);
    int year = FIRST_YEAR;
    int month = 1;
    for (; day >= days_in_year(year); year++)
        day -= days_in_year(year);
    for (; month < 12 && day >= days_in_month(year, month); month++)
        day -= days_in_month(year, month);

    struct utc_text result;
    int size =
        snprintf(result.text, sizeof result.text, "%04d-%02d-%02dT%02d:%02d:%02d.%09d", year, month,
                 day + 1, second / 3600, second / 60 % 60, second % 60, (int)(time % SECOND));
    while (memcmp(result.text + size - 3, "000", 3) == 0)
        size -= 3;
    if (result.text[size - 1] == '.')
        size--;
    memcpy(result.text + size, "Z", 2);
    return result;
}

bool utc_days_since_1970(int year, int month, int day, int64_t *days) {
    if (year < FIRST_YEAR || year > LAST_YEAR || month < 1 || month > 12 || day < 1 ||
        day > days_in_month(year, month))
        return false;
    *days = day - 1;
    while (--month > 0)
        *days += days_in_month(year, month);
    while (--year >= FIRST_YEAR)
        *days += days_in_year(year);
    return true;
}

bool utc_read_digits(const char **at, int digits, int *value) {
    *value = 0;
    for (int i = 0; i < digits; i++) {
        if ((*at)[i] < '0' || (*at)[i] > '9')
            return false;
        *value = *value * 10 + (*at)[i] - '0';
    }
    *at += digits;
    return true;
}

int64_t utc_read_fraction(const char **at) {
    if (**at != '.' && **at != ',')
        return 0;
    (*at)++;
    int64_t fraction = 0;
    int digit;
    for (int64_t unit = SECOND / 10; utc_read_digits(at, 1, &digit); unit /= 10)
        fraction += digit * unit;
    return fraction;
}

bool utc_parse(const char *text, int64_t *time) {
    int year, month, day, hour, minute, second;
    int64_t days;
    if (!utc_read_digits(&text, 4, &year) || *text++ != '-' || !utc_read_digits(&text, 2, &month) ||
        *text++ != '-' || !utc_read_digits(&text, 2, &day) || *text++ != 'T' ||
        !utc_read_digits(&text, 2, &hour) || *text++ != ':' ||
        !utc_read_digits(&text, 2, &minute) || *text++ != ':' ||
        !utc_read_digits(&text, 2, &second) || !utc_days_since_1970(year, month, day, &days) ||
        hour > 23 || minute > 59 || second > 59)
        return false;
    *time = (((days * 24 + hour) * 60 + minute) * 60 + second) * SECOND + utc_read_fraction(&text);
    return strcmp(text, "Z") == 0;
}
