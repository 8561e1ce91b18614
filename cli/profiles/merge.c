/* `merge` and `flame`, which differ only in what they write by default. */
#include "cli/profiles/present.h"

#include "cli/report.h"
#include "output/writer.h"

#include <string.h>
#include <unistd.h>

static bool write_profile(const struct profile *profile, const char *path) {
    struct error error;
    struct sink sink = sink_to_descriptor(STDOUT_FILENO);
    bool is_written =
        strcmp(path, "-") != 0
            ? profile_write_file(profile, path, &error)
            : profile_write(profile, FORMAT_COLLAPSED, &sink) ||
                  fail(&error, "cannot write to standard output: %s", strerror(sink.failure));
    if (!is_written)
        report("%s", error.text);
    return is_written;
}

static int sum_and_write(const struct arguments *arguments, const char *path, bool is_page) {
    struct selection selection;
    int status = selection_parse(arguments, &selection);
    if (status != STATUS_SUCCESS || (status = check_output(arguments, path)) != STATUS_SUCCESS)
        return status;
    is_page |= profile_format_of_path(path) == FORMAT_HTML;
    struct load_request request = {&selection, arguments->operands, arguments->operand_count, path,
                                   is_page};
    struct sum sum;
    enum load_result result = load(&request, &sum);
    bool has_timeline = sum.parts > 1 && sum.timed_parts == sum.parts;
    struct html_page page = {.title = arguments_value(arguments, "title"),
                             .profile = sum.profile,
                             .timeline = has_timeline ? sum.timeline : NULL};
    bool is_written = result != LOAD_FAILED && (is_page ? write_page(page, &sum, result, path)
                                                        : write_profile(sum.profile, path));
    sum_free(&sum);
    return is_written && result == LOAD_WHOLE ? STATUS_SUCCESS : STATUS_FAILURE;
}

static int run_merge(const struct arguments *arguments) {
    const char *path = arguments_value(arguments, "output");
    return sum_and_write(arguments, path ? path : "-", false);
}

static int run_flame(const struct arguments *arguments) {
    const char *path = arguments_value(arguments, "output");
    if (!path)
        return usage_error(arguments, "name the page to write, as in -o flame.html");
    return sum_and_write(arguments, path, strcmp(path, "-") == 0);
}

const struct command merge_command = {
    .name = "merge",
    .synopsis = "INPUT... [-o OUT]",
    .summary = "Sum profiles, and convert them",
    .details = "Sums profiles of one event, and writes the sum in any format. If their intervals\n"
               "differ, the sum counts nanoseconds.\n\n" INPUT_HELP,
    .examples = "  sampler merge /var/log/profiles --last 1h -o hour.collapsed.gz\n"
                "  sampler merge app.collapsed.gz -o app.pb.gz\n"
                "  sampler merge /var/log/profiles --label endpoint=/cart | flamegraph.pl\n",
    .options = (const struct command_option[]){{"output", 'o', "OUT",
                                                "Its suffix picks the format: " PROFILE_SUFFIXES
                                                ". By default, collapsed text on standard output"},
                                               {0}},
    .shared_options = selection_options,
    .run = run_merge,
};

const struct command flame_command = {
    .name = "flame",
    .synopsis = "INPUT... -o OUT.html",
    .summary = "Draw a flame graph",
    .details = "Writes a flame graph as one page that needs nothing else. Given several windows,\n"
               "the page has a timeline on which to drag out a range.\n\n" INPUT_HELP,
    .examples = "  sampler flame app.collapsed.gz -o app.html\n"
                "  sampler flame /var/log/profiles --from 14:00 --to 14:30 -o incident.html\n",
    .options = (const struct command_option[]){{"output", 'o', "OUT.html",
                                                "The page to write; - for standard output"},
                                               {"title", 0, "TEXT", "Its title"},
                                               {0}},
    .shared_options = selection_options,
    .run = run_flame,
};
