#include "cli/profiles/query/selection.h"

#include "output/pprof_types.h"
#include "support/clock.h"
#include "support/units.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EVENT_NAMES "cpu, wall, alloc, live, lock, pause, nativemem or nativelive"
#define STATE_NAMES                                                                                \
    "running, waiting_for_cpu, in_system_call, blocked, sleeping, waiting, parked or paused"

const struct command_option selection_options[] = {
    {"from", 0, "WHEN", "Only from then on: " MOMENT_EXAMPLES ". Local time by default"},
    {"to", 0, "WHEN", "Only until then"},
    {"last", 0, "TIME", "Only the last 10m, 2h, ..., up to now or to --to"},
    {"event", 'e', "EVENT",
     EVENT_NAMES "; a counted event, such as page-faults; or a pprof file's sample type. The "
                 "default, where one is needed, is cpu or the input's only event"},
    {"holders", 0, NULL, "With -e lock, the stacks that held a lock while others waited"},
    {"total", 0, NULL, "Count nanoseconds in place of intervals"},
    {"include", 'I', "GLOB",
     "Only stacks with a frame that matches, such as 'com/acme/*'. Repeat it to allow several"},
    {"require", 0, "GLOB", "The same, but if it is repeated, all must match"},
    {"exclude", 'X', "GLOB", "Drop stacks with a frame that matches. May be repeated"},
    {"label", 0, "KEY=GLOB",
     "Only stacks with this label, or profiles with this tag. Repeat it to require several keys, "
     "or to allow several values of one"},
    {"thread", 0, "GLOB", "Only threads with this name or id. May be repeated"},
    {"state", 0, "STATE", "Only threads that are " STATE_NAMES ". May be repeated"},
    {"longer-than", 0, "TIME", "Only waits and pauses that lasted this long, each on its own"},
    {"bursts", 0, "TIME", "Only CPU samples of a thread that ran this long with hardly a break"},
    {"span", 0, "GLOB", "Only samples within requests of this name. May be repeated"},
    {"trace", 0, "ID", "Only samples within this trace"},
    {"slower-than", 0, "TIME", "Only samples within requests that took this long"},
    {"threads", 0, NULL, "Put each stack under its thread"},
    {"lines", 0, NULL, "Add line numbers"},
    {"no-native", 0, NULL, "Leave out native and kernel frames"},
    {0},
};

const char *const selection_event_options[] = {"event", "holders", "bursts", NULL};

int selection_refuse_events(const struct arguments *arguments) {
    for (const char *const *option = selection_event_options; *option; option++)
        if (arguments_has(arguments, *option))
            return usage_error(arguments, "%s reads all events together; leave out --%s",
                               arguments->command->name, *option);
    return STATUS_SUCCESS;
}

static const char *const filter_options[] = {"include",     "require",     "exclude", "label",
                                             "thread",      "state",       "span",    "trace",
                                             "longer-than", "slower-than", "bursts"};

int selection_parse_moment(const struct selection *selection, const char *option,
                           struct moment *moment) {
    const char *text = arguments_value(selection->arguments, option);
    if (text && !moment_parse(text, selection->times.now, moment))
        return usage_error(selection->arguments,
                           "--%s '%s' is not a valid time; write it like " MOMENT_EXAMPLES, option,
                           text);
    return STATUS_SUCCESS;
}

static int parse_length(const struct arguments *arguments, const char *option, int64_t *length) {
    struct error error = {"expected a time above zero"};
    const char *text = arguments_value(arguments, option);
    if (text && (!parse_time(text, 0, length, &error) || *length == 0))
        return usage_error(arguments, "--%s '%s': %s", option, text, error.text);
    return STATUS_SUCCESS;
}

static int parse_times(const struct arguments *arguments, struct selection *selection) {
    struct time_request *times = &selection->times;
    if (selection_parse_moment(selection, "from", &times->from) ||
        selection_parse_moment(selection, "to", &times->to))
        return STATUS_USAGE;
    if (parse_length(arguments, "last", &times->last) ||
        parse_length(arguments, "longer-than", &selection->longer_than) ||
        parse_length(arguments, "bursts", &selection->bursts) ||
        parse_length(arguments, "slower-than", &selection->slower_than))
        return STATUS_USAGE;
    if (times->last > 0 && times->from.is_given)
        return usage_error(arguments, "--last and --from both set the start; give only one");
    struct time_range range;
    struct error error;
    if (!time_request_resolve(times, (struct time_range){0}, &range, &error))
        return usage_error(arguments, "%s", error.text);
    return STATUS_SUCCESS;
}

static bool has_any_input(const struct arguments *arguments) {
    for (char **operand = arguments->operands; *operand; operand++)
        if (strcmp(*operand, "-") == 0 || access(*operand, F_OK) == 0)
            return true;
    return false;
}

/* For an option that asks about the single samples of one event. */
static int imply_event(struct selection *selection, const char *option, const char *event) {
    if (!arguments_has(selection->arguments, option + strlen("--")))
        return STATUS_SUCCESS;
    if (selection->event && strcmp(selection->event, event) != 0)
        return usage_error(selection->arguments, "%s goes with --event %s, not %s", option, event,
                           selection->event);
    selection->event = event;
    selection->needed_by[NEED_TIMES] = option;
    return STATUS_SUCCESS;
}

static int parse_event(const struct arguments *arguments, struct selection *selection) {
    static const char *const events[] = {"cpu",  "wall",  "alloc",     "live",
                                         "lock", "pause", "nativemem", "nativelive"};
    const char *event = arguments_value(arguments, "event");
    for (size_t i = 0; event && i < COUNT_OF(events); i++)
        if (strcasecmp(event, events[i]) == 0)
            selection->event = events[i];
    /* Another program's pprof file can have a sample type of any name. */
    if (event && !selection->event && *event && has_any_input(arguments)) {
        selection->event = pprof_event_of_type(event);
        selection->is_foreign_event = selection->event == event;
    }
    if (event && !selection->event)
        return usage_error(arguments, "--event '%s': expected " EVENT_NAMES, event);
    if (event && strcmp(selection->event, "pause") == 0)
        selection->needed_by[NEED_TIMES] = "--event pause";
    if (imply_event(selection, "--bursts", "cpu") || imply_event(selection, "--holders", "lock"))
        return STATUS_USAGE;
    if (arguments_has(arguments, "holders"))
        selection->event = "holder";
    return STATUS_SUCCESS;
}

static int parse_states(const struct arguments *arguments, struct selection *selection) {
    size_t cursor = 0;
    for (const char *text; (text = arguments_next(arguments, "state", &cursor));) {
        enum thread_state state = THREAD_STATE_NONE + 1;
        while (state < THREAD_STATE_COUNT && strcasecmp(text, thread_state_name(state)) != 0)
            state++;
        if (state == THREAD_STATE_COUNT)
            return usage_error(arguments, "--state '%s': expected " STATE_NAMES, text);
        selection->states |= 1u << state;
    }
    return STATUS_SUCCESS;
}

static int parse_trace(const struct arguments *arguments, struct trace_id *trace) {
    const char *text = arguments_value(arguments, "trace");
    if (!text)
        return STATUS_SUCCESS;
    size_t size = strspn(text, "0123456789abcdefABCDEF");
    for (size_t i = 0; i < size; i++) {
        trace->high = trace->high << 4 | trace->low >> 60;
        trace->low = trace->low << 4 | strtoul((char[]){text[i], '\0'}, NULL, 16);
    }
    if (text[size] || size > 32 || (trace->high | trace->low) == 0)
        return usage_error(arguments, "--trace '%s': expected an id of up to 32 hex digits", text);
    return STATUS_SUCCESS;
}

static int check_repeats(const struct arguments *arguments, const char *option) {
    size_t count = 0;
    for (size_t cursor = 0; arguments_next(arguments, option, &cursor);)
        if (++count > MAX_REPEATS)
            return usage_error(arguments, "give --%s at most %d times", option, MAX_REPEATS);
    return STATUS_SUCCESS;
}

static int check_labels(const struct arguments *arguments, struct selection *selection) {
    size_t cursor = 0;
    for (const char *label; (label = arguments_next(arguments, "label", &cursor));) {
        if (*label == '\0' || *label == '=')
            return usage_error(arguments, "--label '%s': expected KEY=VALUE", label);
        if (strncmp(label, "thread=", strlen("thread=")) == 0)
            selection->needed_by[NEED_THREADS] = "--label thread";
    }
    return check_repeats(arguments, "label");
}

static void note_needs(const struct arguments *arguments, struct selection *selection) {
    static const struct {
        const char *option;
        enum need need;
    } needs[] = {{"--threads", NEED_THREADS},   {"--thread", NEED_THREADS},
                 {"--lines", NEED_LINES},       {"--state", NEED_STATES},
                 {"--longer-than", NEED_WAITS}, {"--trace", NEED_SPANS},
                 {"--span", NEED_SPANS},        {"--slower-than", NEED_SPANS}};
    for (size_t i = 0; i < COUNT_OF(needs); i++)
        if (arguments_has(arguments, needs[i].option + strlen("--")))
            selection->needed_by[needs[i].need] = needs[i].option;
}

int selection_parse(const struct arguments *arguments, struct selection *selection) {
    *selection =
        (struct selection){.arguments = arguments,
                           .times.now = clock_now(CLOCK_REALTIME),
                           .as_time = arguments_has(arguments, "total"),
                           .spelling = {.threads = arguments_has(arguments, "threads"),
                                        .lines = arguments_has(arguments, "lines"),
                                        .no_native = arguments_has(arguments, "no-native")}};
    if (arguments->operand_count == 0)
        return usage_error(arguments, "name a file, a folder, or - for standard input");
    if (check_labels(arguments, selection) || check_repeats(arguments, "require") ||
        parse_times(arguments, selection) || parse_event(arguments, selection) ||
        parse_states(arguments, selection) || parse_trace(arguments, &selection->trace))
        return STATUS_USAGE;
    note_needs(arguments, selection);
    return STATUS_SUCCESS;
}

bool selection_has_filters(const struct selection *selection) {
    for (size_t i = 0; i < COUNT_OF(filter_options); i++)
        if (arguments_has(selection->arguments, filter_options[i]))
            return true;
    return false;
}

void selection_describe_filters(const struct selection *selection, struct buffer *text) {
    for (size_t i = 0; i < COUNT_OF(filter_options); i++) {
        const char *option = filter_options[i];
        size_t cursor = 0;
        for (const char *value; (value = arguments_next(selection->arguments, option, &cursor));)
            buffer_printf(text, " --%s '%s'", option, value);
    }
}
