/* The options that choose events and their rates. They come from the table of events. */
#include "agent/options/settings.h"
#include "support/units.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static int find_event(event_table *events, const char *name) {
    const struct event_type *type;
    for (int event = 0; name && (type = events(event)); event++) {
        if (strcasecmp(name, type->name) == 0)
            return event;
        for (const char *const *alias = type->aliases; alias && *alias; alias++) {
            if (strcasecmp(name, *alias) == 0)
                return event;
        }
    }
    return -1;
}

int event_with_option(event_table *events, const char *name) {
    int event = find_event(events, name);
    return event >= 0 && events(event)->selection == SELECT_ON_REQUEST &&
                   strcmp(name, events(event)->name) == 0
               ? event
               : -1;
}

/* For async-profiler 10m is ten million nanoseconds, and everywhere else here ten minutes. */
static bool read_short_time(const char *value, int64_t least, int64_t *time, struct error *error) {
    size_t digits = strspn(value, "0123456789.");
    if (digits > 0 && strcasecmp(value + digits, "m") == 0)
        return fail(error, "'m' could be either unit: write %.20ss or %.20sin", value, value);
    return setting_read_time(value, 1, least, time, error);
}

static bool set_rate(struct parse *parse, unsigned event, const char *value, struct error *error) {
    const struct event_type *type = parse->options->event_type(event);
    int64_t *rate = &parse->options->events[event].rate;
    parse->has_rate[event] = true;
    if (type->rate_kind == RATE_TIME)
        return read_short_time(value, type->least_rate, rate, error);
    uint64_t number;
    if (!(type->rate_kind == RATE_SIZE
              ? parse_size(value, &number, error)
              : parse_count(value, type->least_rate, INT32_MAX, &number, error)))
        return false;
    *rate = (int64_t)number;
    if (*rate < type->least_rate)
        return fail(error, "the least is %s", format_size(type->least_rate).text);
    return number <= INT32_MAX || fail(error, "it must be under 2g");
}

bool set_event_option(struct parse *parse, unsigned event, const char *value, struct error *error) {
    bool *is_on = &parse->options->events[event].is_on;
    if (parse->options->event_type(event)->rate_kind == RATE_NONE)
        return setting_read_flag(value, is_on, error);
    *is_on = true;
    return !value || set_rate(parse, event, value, error);
}

static bool fail_unknown_event(event_table *events, const char *name, struct error *error) {
    const char *names[EVENT_LIMIT + 1] = {0};
    char expected[256] = "";
    for (unsigned event = 0; events(event); event++) {
        size_t used = strlen(expected);
        names[event] = events(event)->name;
        (void)snprintf(expected + used, sizeof expected - used, "%s%s",
                       event == 0          ? ""
                       : events(event + 1) ? ", "
                                           : " or ",
                       names[event]);
    }
    return setting_choose(name, names, expected, error) >= 0;
}

bool set_event(struct parse *parse, char *value, struct error *error) {
    int event = find_event(parse->options->event_type, value);
    if (event < 0)
        return fail_unknown_event(parse->options->event_type, value, error);
    if (parse->options->event_type(event)->adds_kernel_frames)
        return fail(error, "that adds frames to other events: give it as an option of its own");
    return parse->options->events[event].is_on = parse->has_event = true;
}

static void turn_partners_on(struct options *options, bool has_event) {
    const struct event_type *type;
    for (unsigned event = 0; (type = options->event_type(event)); event++) {
        int partner = find_event(options->event_type, type->partner);
        bool *is_on = &options->events[event].is_on;
        if (*is_on && partner >= 0)
            options->events[partner].is_on = true;
        *is_on |= type->selection == SELECT_BY_DEFAULT && !has_event;
        *is_on |= type->selection == SELECT_WITH_PARTNER &&
                  (partner < 0 || options->events[partner].is_on);
    }
}

/* `interval` is for the first event that has no rate of its own. */
static bool settle_interval(struct parse *parse, struct error *error) {
    const struct event_type *type;
    for (unsigned event = 0; (type = parse->options->event_type(event)); event++) {
        if (parse->options->events[event].is_on && type->rate_kind != RATE_NONE &&
            !parse->has_rate[event])
            return set_rate(parse, event, parse->interval, error);
    }
    return fail(error, "each event has its own rate already: leave it out, or add event=cpu");
}

bool settle_events(struct parse *parse, struct error *error) {
    struct options *options = parse->options;
    turn_partners_on(options, parse->has_event);
    if (parse->interval && !settle_interval(parse, error))
        return false;
    const struct event_type *type;
    for (unsigned event = 0; (type = options->event_type(event)); event++) {
        int partner = find_event(options->event_type, type->partner);
        options->kernel_frames |= options->events[event].is_on && type->adds_kernel_frames;
        if (!parse->has_rate[event])
            options->events[event].rate =
                partner < 0 ? type->default_rate : options->events[partner].rate;
    }
    return true;
}
