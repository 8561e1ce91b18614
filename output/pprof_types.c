#include "output/pprof_types.h"

#include "support/clock.h"

#include <string.h>
#include <strings.h>

struct known_unit {
    const char *name;
    const char *symbol;
    enum count_unit unit;
    uint64_t factor;
};

static const struct known_unit known_units[] = {
    {"nanosecond", "ns", UNIT_NANOSECONDS, 1},
    {"microsecond", "us", UNIT_NANOSECONDS, MICROSECOND},
    {"millisecond", "ms", UNIT_NANOSECONDS, MILLISECOND},
    {"second", "s", UNIT_NANOSECONDS, SECOND},
    {"byte", "b", UNIT_BYTES, 1},
    {"kilobyte", "kb", UNIT_BYTES, 1 << 10},
    {"megabyte", "mb", UNIT_BYTES, 1 << 20},
};

static bool is_word_or_plural(const char *text, const char *word) {
    size_t size = strlen(word);
    return strncasecmp(text, word, size) == 0 && (!text[size] || !strcasecmp(text + size, "s"));
}

static struct known_unit find_unit(const char *name) {
    for (size_t i = 0; i < COUNT_OF(known_units); i++)
        if (is_word_or_plural(name, known_units[i].name) ||
            strcasecmp(name, known_units[i].symbol) == 0)
            return known_units[i];
    return (struct known_unit){.unit = UNIT_UNKNOWN, .factor = 1};
}

const char *pprof_event_of_type(const char *type) {
    static const char *const events[][2] = {
        {"cpu", "cpu"},   {"wall", "wall"},         {"alloc", "alloc"},      {"live", "live"},
        {"lock", "lock"}, {"alloc_space", "alloc"}, {"inuse_space", "live"}, {"delay", "lock"},
    };
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (strcasecmp(type, events[i][0]) == 0)
            return events[i][1];
    return type;
}

static bool counts_samples(const struct value_type *type) {
    return is_word_or_plural(type->name, "sample") && find_unit(type->unit).unit == UNIT_UNKNOWN;
}

/* 0 unless the period is in `unit`. */
static int64_t period_in(const struct sample_types *types, enum count_unit unit) {
    struct known_unit known = find_unit(types->period_type.unit);
    int64_t period;
    return unit != UNIT_UNKNOWN && known.unit == unit &&
                   !__builtin_mul_overflow(types->period, known.factor, &period)
               ? period
               : 0;
}

/* Samples that have a file to themselves are of whatever its period measures, if it says. */
static const char *event_of(const struct sample_types *types, size_t column) {
    if (types->count > 1 || !counts_samples(&types->columns[column]))
        return pprof_event_of_type(types->columns[column].name);
    return period_in(types, UNIT_NANOSECONDS) ? pprof_event_of_type(types->period_type.name) : "";
}

static bool is_column_of(const struct sample_types *types, size_t column, const char *event) {
    return strcmp(event_of(types, column), event) == 0 ||
           strcmp(types->columns[column].name, event) == 0;
}

struct chosen_type sample_types_choose(const struct sample_types *types, const char *event,
                                       struct metadata *metadata) {
    size_t column = types->default_column;
    for (size_t i = types->count; event && !is_column_of(types, column, event) && i-- > 0;)
        if (is_column_of(types, i, event))
            column = i;
    bool is_asked_for = event && is_column_of(types, column, event);
    metadata_set(metadata, "event", is_asked_for ? event : event_of(types, column));

    const struct value_type *type = &types->columns[column];
    struct known_unit known = find_unit(type->unit);
    bool counts_periods = counts_samples(type) && period_in(types, UNIT_NANOSECONDS);
    metadata->unit = counts_periods ? UNIT_INTERVALS : known.unit;
    metadata->interval = period_in(types, counts_periods ? UNIT_NANOSECONDS : known.unit);
    if (metadata->unit == UNIT_UNKNOWN)
        metadata_set(metadata, "other_unit",
                     counts_samples(type)                               ? SAMPLES_UNIT
                     : !*type->unit || strcmp(type->unit, "count") == 0 ? type->name
                                                                        : type->unit);
    return (struct chosen_type){column, known.factor};
}

bool sample_types_list(const struct sample_types *types, struct buffer *text) {
    buffer_truncate(text, 0);
    for (size_t i = 0; i < types->count; i++) {
        const char *event = event_of(types, i);
        buffer_printf(text, "%s%s", i > 0 ? ", " : "", *event ? event : types->columns[i].name);
    }
    return !text->failed;
}
