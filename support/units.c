#include "support/units.h"

#include "support/clock.h"
#include "support/wide.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

struct unit {
    const char *names; /* each followed by a space */
    int64_t size;
};

static const struct unit time_units[] = {
    {"ns nsec nanos nanosecond nanoseconds ", 1},
    {"us \u00b5s \u03bcs usec micros microsecond microseconds ", MICROSECOND},
    {"ms msec millis millisecond milliseconds ", MILLISECOND},
    {"s sec secs second seconds ", SECOND},
    {"m min mins minute minutes ", MINUTE},
    {"h hr hrs hour hours ", HOUR},
    {"d day days ", DAY},
    {"w week weeks ", 7 * DAY},
    {NULL, 0},
};

static const struct unit size_units[] = {
    {"b byte bytes ", 1},
    {"k kb kib ", INT64_C(1) << 10},
    {"m mb mib ", INT64_C(1) << 20},
    {"g gb gib ", INT64_C(1) << 30},
    {"t tb tib ", INT64_C(1) << 40},
    {NULL, 0},
};

/* whole + fraction / scale. `whole` stops growing at UINT64_MAX. */
struct decimal {
    uint64_t whole;
    uint64_t fraction;
    uint64_t scale;
};

static uint64_t capped_sum(uint64_t a, uint64_t b) {
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static const char *skip_spaces(const char *at) {
    return at + strspn(at, " ");
}

static bool read_decimal(const char **cursor, struct decimal *number) {
    const char *at = *cursor;
    *number = (struct decimal){.scale = 1};
    if (!is_digit(at[0]) && !(at[0] == '.' && is_digit(at[1])))
        return false;
    for (; is_digit(*at); at++)
        number->whole = capped_sum(scale_rounded(number->whole, 10, 1), *at - '0');
    if (at[0] == '.' && is_digit(at[1]))
        for (at++; is_digit(*at); at++)
            if (number->scale < UINT64_MAX / 10) {
                number->fraction = number->fraction * 10 + (*at - '0');
                number->scale *= 10;
            }
    *cursor = skip_spaces(at);
    return true;
}

static uint64_t scaled(const struct decimal *number, int64_t unit) {
    return capped_sum(scale_rounded(number->whole, unit, 1),
                      scale_rounded(number->fraction, unit, number->scale));
}

static bool is_same_word(const char *name, const char *word, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (name[i] != (word[i] >= 'A' && word[i] <= 'Z' ? word[i] - 'A' + 'a' : word[i]))
            return false;
    return name[size] == ' ';
}

/* 0 if the next word is no unit. */
static int64_t read_unit(const char **cursor, const struct unit *units) {
    size_t size = strcspn(*cursor, "0123456789. ");
    for (; units->names; units++)
        for (const char *name = units->names; *name; name = strchr(name, ' ') + 1)
            if (is_same_word(name, *cursor, size)) {
                *cursor = skip_spaces(*cursor + size);
                return units->size;
            }
    return 0;
}

bool parse_time(const char *text, int64_t bare_unit, int64_t *time, struct error *error) {
    static const char expected[] = "expected a time such as 10ms, 30s, 5m, 1h30m or 7d";
    const char *at = skip_spaces(text);
    int64_t last_unit = INT64_MAX;
    uint64_t total = 0;
    do {
        struct decimal number;
        if (!read_decimal(&at, &number))
            return fail(error, expected);
        bool is_bare = !*at && last_unit == INT64_MAX;
        int64_t unit = is_bare ? bare_unit : read_unit(&at, time_units);
        if (is_bare && !unit && (number.whole || number.fraction))
            return fail(error, "the time needs a unit: ms, s, m, h or d");
        if (!is_bare && (!unit || unit >= last_unit))
            return fail(error, expected);
        total = capped_sum(total, scaled(&number, unit));
        last_unit = unit;
    } while (*at);
    if (total > INT64_MAX)
        return fail(error, "the time is too long");
    *time = (int64_t)total;
    return true;
}

bool parse_size(const char *text, uint64_t *size, struct error *error) {
    const char *at = skip_spaces(text);
    struct decimal number;
    int64_t unit = 0;
    if (read_decimal(&at, &number))
        unit = *at ? read_unit(&at, size_units) : 1;
    if (!unit || *at)
        return fail(error, "expected a size such as 512k, 64m or 1g");
    if (scaled(&number, unit) > INT64_MAX)
        return fail(error, "the size is too large");
    *size = scaled(&number, unit);
    return true;
}

bool parse_count(const char *text, uint64_t minimum, uint64_t maximum, uint64_t *count,
                 struct error *error) {
    const char *at = text;
    uint64_t value = 0;
    while (is_digit(*at) && !__builtin_mul_overflow(value, 10, &value) &&
           !__builtin_add_overflow(value, *at - '0', &value))
        at++;
    if (at == text || *at || value < minimum || value > maximum)
        return fail(error, "expected a whole number from %" PRIu64 " to %" PRIu64, minimum,
                    maximum);
    *count = value;
    return true;
}

/* About three digits, without trailing zeros. printf's %f would follow the locale. */
static struct unit_text format_rounded(const char *sign, uint64_t value, uint64_t unit,
                                       const char *name) {
    unsigned step = value / unit >= 100 ? 100 : value / unit >= 10 ? 10 : 1;
    unsigned hundredths = (unsigned)scale_rounded(value, 100 / step, unit) * step;
    char fraction[4] = "";
    if (hundredths % 100)
        snprintf(fraction, sizeof fraction, ".%02u", hundredths % 100);
    if (fraction[2] == '0')
        fraction[2] = '\0';
    struct unit_text result;
    snprintf(result.text, sizeof result.text, "%s%u%s %s", sign, hundredths / 100, fraction, name);
    return result;
}

static struct unit_text format_pair(const char *sign, uint64_t time, uint64_t large,
                                    const char *large_name, uint64_t small,
                                    const char *small_name) {
    struct unit_text result;
    int size = snprintf(result.text, sizeof result.text, "%s%u %s", sign, (unsigned)(time / large),
                        large_name);
    if (time % large >= small)
        snprintf(result.text + size, sizeof result.text - size, " %u %s",
                 (unsigned)(time % large / small), small_name);
    return result;
}

struct unit_text format_time(int64_t time) {
    const char *sign = time < 0 ? "-" : "";
    uint64_t length = time < 0 ? -(uint64_t)time : (uint64_t)time;
    if (length >= DAY)
        return format_pair(sign, length, DAY, "d", HOUR, "h");
    if (length >= HOUR)
        return format_pair(sign, length, HOUR, "h", MINUTE, "min");
    if (length >= MINUTE)
        return format_pair(sign, length, MINUTE, "min", SECOND, "s");
    if (length >= SECOND || length == 0)
        return format_rounded(sign, length, SECOND, "s");
    if (length >= MILLISECOND)
        return format_rounded(sign, length, MILLISECOND, "ms");
    if (length >= MICROSECOND)
        return format_rounded(sign, length, MICROSECOND, "us");
    return format_rounded(sign, length, 1, "ns");
}

struct unit_text format_size(uint64_t size) {
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t power = 0;
    while (power + 1 < COUNT_OF(names) && size >> (10 * (power + 1)))
        power++;
    return format_rounded("", size, UINT64_C(1) << (10 * power), names[power]);
}

struct unit_text format_count(uint64_t count) {
    char digits[24];
    int size = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct unit_text result = {""};
    char *at = result.text;
    for (int i = 0; i < size; i++) {
        if (i > 0 && (size - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    return result;
}
