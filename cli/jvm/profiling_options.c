#include "cli/jvm/profiling_options.h"

#include "cli/jvm/agent_library.h"
#include "cli/report.h"
#include "output/writer.h"
#include "support/channel.h"
#include "support/units.h"

#include <string.h>

const struct command_option profiling_option_list[] = {
    {"output", 'o', "OUT",
     "Where to write, in the format of the suffix: " PROFILE_SUFFIXES "; - for standard output. "
     "A format of one event adds the name of each but the first before the suffix"},
    {"event", 'e', "EVENT",
     "cpu (the default), wall, alloc, live, lock or any other event of the agent; may be repeated"},
    {"interval", 'i', "TIME", "The time between samples (10ms); with -e alloc alone, a size"},
    {"threads", 't', NULL, "Put each stack under its thread"},
    {"lines", 'l', NULL, "Add line numbers"},
    {"options", 'O', "LIST",
     "More of the agent's options, as in -O ann,cstack=no; may be repeated"},
    {0},
};

bool is_standard_output(const char *output) {
    return output && strcmp(output, "-") == 0;
}

static bool is_among(const char *word, size_t size, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strlen(words[i]) == size && memcmp(word, words[i], size) == 0)
            return true;
    return false;
}

static void add_event(struct profiling_options *options, const char *name, size_t size) {
    static const char *const cpu_aliases[] = {"itimer", "ctimer", "cpu-clock"};
    if (is_among(name, size, cpu_aliases, COUNT_OF(cpu_aliases))) {
        name = "cpu";
        size = strlen(name);
    }
    buffer_printf(&options->events, "%.*s,", (int)size, name);
    /* Older agents know `live` only as a switch. */
    bool is_live = size == strlen("live") && memcmp(name, "live", size) == 0;
    buffer_printf(&options->for_agent, "event=%s%.*s,", is_live ? "alloc," : "", (int)size, name);
}

static int add_events(struct profiling_options *options, const struct arguments *arguments) {
    size_t cursor = 0;
    for (const char *list; (list = arguments_next(arguments, "event", &cursor));) {
        do {
            size_t size = strcspn(list, ",");
            if (size == 0 || strspn(list, EVENT_LETTERS) != size)
                return usage_error(arguments,
                                   "'%.*s' is not an event's name, such as cpu or alloc; give a "
                                   "rate with -i or -O",
                                   (int)size, list);
            add_event(options, list, size);
            list += size;
        } while (*list++);
    }
    return STATUS_SUCCESS;
}

static int add_agent_options(struct profiling_options *options, const struct arguments *arguments) {
    static const char *const ours[] = {"file", "dir", "loop", "maxsize", "maxage"};
    size_t cursor = 0;
    for (const char *list; (list = arguments_next(arguments, "options", &cursor));) {
        buffer_printf(&options->for_agent, "%s,", list);
        for (const char *at = list; *at; at += strcspn(at, ","), at += strspn(at, ", "))
            if (is_among(at, strcspn(at, "=,"), ours, COUNT_OF(ours)))
                return usage_error(arguments,
                                   "the option '%.*s' does not apply here: name the output with -o",
                                   (int)strcspn(at, "=,"), at);
    }
    return STATUS_SUCCESS;
}

/* With `strict`, an event that cannot start fails the session instead of being left out. */
void profiling_options_format(const struct profiling_options *options, const char *folder,
                              struct buffer *text) {
    buffer_printf(text, "%sstrict,dir=%s" ONE_WINDOW_OPTIONS,
                  options->for_agent.data ? options->for_agent.data : "", folder);
}

static int check_with_agent(const struct profiling_options *options,
                            const struct arguments *arguments) {
    struct buffer text = {0};
    struct error error;
    int status = STATUS_SUCCESS;
    profiling_options_format(options, "/", &text);
    if (text.failed || options->for_agent.failed || options->events.failed)
        status = report_failure("out of memory");
    else if (!agent_library_accepts(text.data, &error))
        status = usage_error(arguments, "%s", error.text);
    buffer_free(&text);
    return status;
}

static int check_output_path(const char *output, const struct arguments *arguments) {
    struct error error;
    if (is_standard_output(output) || profile_check_path(output, &error))
        return STATUS_SUCCESS;
    if (profile_format_of_path(output) == FORMAT_UNKNOWN)
        return usage_error(arguments, "%s", error.text);
    return report_failure("%s", error.text);
}

int profiling_options_read(struct profiling_options *options, const struct arguments *arguments) {
    *options = (struct profiling_options){.output = arguments_value(arguments, "output")};
    struct error error;
    int64_t time;
    uint64_t size;
    const char *interval = arguments_value(arguments, "interval");
    if (interval && !parse_time(interval, 1, &time, &error) && !parse_size(interval, &size, NULL))
        return usage_error(arguments, "--interval %s: %s", interval, error.text);
    if (interval)
        buffer_printf(&options->for_agent, "interval=%s,", interval);
    buffer_append_text(&options->for_agent, arguments_has(arguments, "threads") ? "threads," : "");
    buffer_append_text(&options->for_agent, arguments_has(arguments, "lines") ? "lines," : "");
    if (add_events(options, arguments) != STATUS_SUCCESS ||
        add_agent_options(options, arguments) != STATUS_SUCCESS)
        return STATUS_USAGE;

    int status = check_with_agent(options, arguments);
    return status != STATUS_SUCCESS
               ? status
               : check_output_path(options->output ? options->output : "sampler.collapsed.gz",
                                   arguments);
}

void profiling_options_free(struct profiling_options *options) {
    buffer_free(&options->for_agent);
    buffer_free(&options->events);
}
