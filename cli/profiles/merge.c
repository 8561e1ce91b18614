/* `merge` and `flame`, which differ only in what they write by default. */
#include "cli/profiles/present.h"

#include "cli/profiles/copy.h"
#include "cli/profiles/page.h"
#include "cli/profiles/sum.h"
#include "cli/report.h"
#include "output/log_writer.h"
#include "output/samples/span_labels.h"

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

static bool write_sum(const struct query *query, const struct totals *totals) {
    const struct sum *sum = query->visitor.context;
    *profile_metadata(sum->profile) = totals->metadata;
    if (sum->labels_spans)
        span_labels_note_limit(sum->profile);
    if (strcmp(query->output, "-") == 0 ||
        profile_format_of_path(query->output) == FORMAT_COLLAPSED)
        report_notices(&totals->metadata);
    return write_profile(sum->profile, query->output);
}

static int sum_and_write(const struct arguments *arguments, const char *path, bool is_page) {
    struct selection selection;
    int status = selection_parse(arguments, &selection);
    if (status != STATUS_SUCCESS || (status = check_output(arguments, path)) != STATUS_SUCCESS)
        return status;
    is_page |= profile_format_of_path(path) == FORMAT_HTML;
    struct sum sum = {.labels_spans = !is_page && profile_format_of_path(path) == FORMAT_PPROF};
    struct totals totals;
    struct query query = {.selection = &selection,
                          .operands = arguments->operands,
                          .operand_count = arguments->operand_count,
                          .output = path,
                          .wants_requests = sum.labels_spans,
                          .visitor = {.visit = sum_add, .scale = sum_scale, .context = &sum}};
    if (is_page)
        return write_recording_page(query) == QUERY_WHOLE ? STATUS_SUCCESS : STATUS_FAILURE;
    if (format_holds_every_event(profile_format_of_path(path)))
        return copy_to_file(query) == QUERY_WHOLE ? STATUS_SUCCESS : STATUS_FAILURE;
    enum query_result result = QUERY_FAILED;
    if (sum_init(&sum))
        result = query_run(&query, &totals);
    else
        report("out of memory");
    bool is_written = result != QUERY_FAILED && write_sum(&query, &totals);
    sum_free(&sum);
    return is_written && result == QUERY_WHOLE ? STATUS_SUCCESS : STATUS_FAILURE;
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
               "differ, the sum counts nanoseconds. A .samples, .jfr or .otlp file gets the\n"
               "samples themselves, cut and joined, of every event unless --event names "
               "one.\n\n" INPUT_HELP,
    .examples = "  sampler merge /var/log/profiles --last 1h -o hour.collapsed.gz\n"
                "  sampler merge /var/log/profiles --from 14:02 --to 14:05 -o incident.samples\n"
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
    .details =
        "Writes one page that needs nothing else, with a flame graph of every event, or\n"
        "of the one that --event names. Where the input has the times of its samples, the\n"
        "page also has a heat map, a track for each thread, and the requests.\n\n" INPUT_HELP,
    .examples = "  sampler flame app.collapsed.gz -o app.html\n"
                "  sampler flame /var/log/profiles --from 14:00 --to 14:30 -o incident.html\n",
    .options = (const struct command_option[]){{"output", 'o', "OUT.html",
                                                "The page to write; - for standard output"},
                                               {"title", 0, "TEXT", "Its title"},
                                               {0}},
    .shared_options = selection_options,
    .run = run_flame,
};
