#include "cli/profiles/selection.h"

#include "cli/profiles/filter.h"
#include "support/clock.h"
#include "support/units.h"

#include <string.h>

const struct command_option selection_options[] = {
    {"from", 0, "WHEN", "Only windows from then on: " MOMENT_EXAMPLES ". Local time by default"},
    {"to", 0, "WHEN", "Only windows until then"},
    {"last", 0, "TIME", "Only windows of the last 10m, 2h, ..., up to now or to --to"},
    {"event", 'e', "EVENT",
     "cpu, wall, alloc, live or lock. The default is cpu, or the only event that the input has"},
    {"total", 0, NULL, "Count nanoseconds in place of intervals"},
    {"include", 'I', "GLOB",
     "Only stacks with a frame that matches, such as 'com/acme/*'. May be repeated"},
    {"exclude", 'X', "GLOB", "Drop stacks with a frame that matches. May be repeated"},
    {"label", 0, "KEY=GLOB",
     "Only stacks with this label, or profiles with this tag. Repeat it to require several keys, "
     "or "
     "to allow several values of one"},
    {0},
};

int selection_parse_moment(const struct selection *selection, const char *option,
                           struct moment *moment) {
    const char *text = arguments_value(selection->arguments, option);
    if (text && !moment_parse(text, selection->times.now, moment))
        return usage_error(selection->arguments,
                           "--%s '%s' is not a valid time; write it like " MOMENT_EXAMPLES, option,
                           text);
    return STATUS_SUCCESS;
}

static int parse_times(const struct arguments *arguments, struct selection *selection) {
    struct time_request *times = &selection->times;
    if (selection_parse_moment(selection, "from", &times->from) ||
        selection_parse_moment(selection, "to", &times->to))
        return STATUS_USAGE;
    struct error error = {"expected a time above zero"};
    const char *last = arguments_value(arguments, "last");
    if (last && (!parse_time(last, 0, &times->last, &error) || times->last == 0))
        return usage_error(arguments, "--last '%s': %s", last, error.text);
    if (last && times->from.is_given)
        return usage_error(arguments, "--last and --from both set the start; give only one");
    struct time_range range;
    if (!time_request_resolve(times, (struct time_range){0}, &range, &error))
        return usage_error(arguments, "%s", error.text);
    return STATUS_SUCCESS;
}

static int parse_event(const struct arguments *arguments, struct selection *selection) {
    static const char *const events[] = {"cpu", "wall", "alloc", "live", "lock"};
    const char *event = arguments_value(arguments, "event");
    for (size_t i = 0; event && i < COUNT_OF(events); i++)
        if (strcasecmp(event, events[i]) == 0)
            selection->event = events[i];
    if (event && !selection->event)
        return usage_error(arguments, "--event '%s': expected cpu, wall, alloc, live or lock",
                           event);
    return STATUS_SUCCESS;
}

int selection_parse(const struct arguments *arguments, struct selection *selection) {
    *selection = (struct selection){.arguments = arguments,
                                    .times.now = clock_now(CLOCK_REALTIME),
                                    .as_time = arguments_has(arguments, "total")};
    if (arguments->operand_count == 0)
        return usage_error(arguments, "name a file, a folder, or - for standard input");
    size_t cursor = 0, labels = 0;
    for (const char *label; (label = arguments_next(arguments, "label", &cursor));) {
        if (*label == '\0' || *label == '=')
            return usage_error(arguments, "--label '%s': expected KEY=VALUE", label);
        if (++labels > FILTER_MAX_LABELS)
            return usage_error(arguments, "give --label at most %d times", FILTER_MAX_LABELS);
    }
    return parse_times(arguments, selection) || parse_event(arguments, selection) ? STATUS_USAGE
                                                                                  : STATUS_SUCCESS;
}
