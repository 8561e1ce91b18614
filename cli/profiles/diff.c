#include "cli/profiles/comparison.h"
#include "cli/profiles/present.h"
#include "cli/report.h"
#include "output/writer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum normalization {
    BY_DURATION,
    BY_TOTAL,
    BY_NOTHING,
    BY_WHAT_IS_KNOWN,
};

struct diff {
    const struct arguments *arguments;
    struct selection selections[SIDE_COUNT];
    const char *output;
    size_t limit;
    double fail_above; /* negative if not given */
    enum normalization normalization;

    struct sum sums[SIDE_COUNT];
    enum load_result result;
    struct profile *profiles[SIDE_COUNT];
    struct comparison comparison;
    const char *normalized_for;
};

static int parse_fail_above(struct diff *diff) {
    const char *text = arguments_value(diff->arguments, "fail-above");
    char *end;
    diff->fail_above = text ? strtod(text, &end) : -1;
    if (text && (end == text || (*end && strcmp(end, "%") != 0) || !isfinite(diff->fail_above) ||
                 diff->fail_above < 0))
        return usage_error(diff->arguments, "--fail-above '%s': expected a percentage, such as 2.5",
                           text);
    return STATUS_SUCCESS;
}

static int parse_normalization(struct diff *diff) {
    static const char *const names[] = {"duration", "total", "none"};
    const char *text = arguments_value(diff->arguments, "normalize");
    diff->normalization = BY_WHAT_IS_KNOWN;
    for (size_t i = 0; text && i < COUNT_OF(names); i++)
        if (strcmp(text, names[i]) == 0)
            diff->normalization = (enum normalization)i;
    if (text && diff->normalization == BY_WHAT_IS_KNOWN)
        return usage_error(diff->arguments, "--normalize '%s': expected duration, total or none",
                           text);
    return STATUS_SUCCESS;
}

static int parse_selections(struct diff *diff) {
    if (selection_parse(diff->arguments, &diff->selections[AFTER]))
        return STATUS_USAGE;
    struct selection *before = &diff->selections[BEFORE];
    *before = diff->selections[AFTER];
    if (arguments_has(diff->arguments, "before-from") ||
        arguments_has(diff->arguments, "before-to"))
        before->times = (struct time_request){.now = before->times.now};
    return selection_parse_moment(before, "before-from", &before->times.from) ||
                   selection_parse_moment(before, "before-to", &before->times.to)
               ? STATUS_USAGE
               : STATUS_SUCCESS;
}

static int parse_options(struct diff *diff) {
    const struct arguments *arguments = diff->arguments;
    if (arguments->operand_count != SIDE_COUNT)
        return usage_error(arguments, "name two files or folders, BEFORE and AFTER");
    if (!strcmp(arguments->operands[BEFORE], "-") && !strcmp(arguments->operands[AFTER], "-"))
        return usage_error(arguments, "only one side can come from standard input");
    if (parse_selections(diff) || parse_limit(arguments, &diff->limit) || parse_fail_above(diff) ||
        parse_normalization(diff))
        return STATUS_USAGE;
    diff->output = arguments_value(arguments, "output");
    if (!diff->output || strcmp(diff->output, "-") == 0)
        return STATUS_SUCCESS;
    if (profile_format_of_path(diff->output) != FORMAT_HTML)
        return usage_error(arguments, "-o '%s': a comparison can only be written as .html",
                           diff->output);
    return check_output(arguments, diff->output);
}

static bool load_sides(struct diff *diff) {
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        struct load_request request = {.selection = &diff->selections[side],
                                       .operands = diff->arguments->operands + side,
                                       .operand_count = 1};
        enum load_result result = load(&request, &diff->sums[side]);
        if (result == LOAD_FAILED)
            return false;
        if (result == LOAD_PARTIAL)
            diff->result = result;
    }
    return true;
}

static const struct metadata *metadata_of(const struct diff *diff, enum side side) {
    return profile_metadata(diff->sums[side].profile);
}

static bool agree_on_unit(struct diff *diff, struct error *error) {
    const struct metadata *before = metadata_of(diff, BEFORE);
    const struct metadata *after = metadata_of(diff, AFTER);
    char *const *names = diff->arguments->operands;
    if (*before->event && *after->event && strcmp(before->event, after->event) != 0)
        return fail(error, "cannot compare the %s profile %s with the %s profile %s", before->event,
                    names[BEFORE], after->event, names[AFTER]);
    if (before->unit == UNIT_UNKNOWN || after->unit == UNIT_UNKNOWN ||
        (before->unit == after->unit && before->interval == after->interval))
        return true;
    return sum_convert_to_time(&diff->sums[BEFORE], error) &&
           sum_convert_to_time(&diff->sums[AFTER], error) &&
           (before->unit == after->unit ||
            fail(error, "%s counts %s, but %s counts %s", names[BEFORE],
                 count_unit_name(before->unit), names[AFTER], count_unit_name(after->unit)));
}

/* What is live is a level, not a flow: it grows with the number of snapshots, not with time. */
static double extent_of(const struct diff *diff, enum side side) {
    const struct metadata *metadata = metadata_of(diff, side);
    if (metadata->unit == UNIT_UNKNOWN)
        return 0;
    return (double)(strcmp(metadata->event, "live") == 0 ? metadata->merged
                                                         : metadata_duration(metadata));
}

static bool choose_scale(struct diff *diff, struct error *error) {
    double extents[SIDE_COUNT] = {extent_of(diff, BEFORE), extent_of(diff, AFTER)};
    bool has_durations = extents[BEFORE] > 0 && extents[AFTER] > 0;
    if (diff->normalization == BY_DURATION && !has_durations)
        return fail(error, "%s does not say how long it ran, which --normalize duration needs",
                    diff->arguments->operands[extents[BEFORE] > 0 ? AFTER : BEFORE]);
    if (diff->normalization == BY_WHAT_IS_KNOWN)
        diff->normalization = has_durations ? BY_DURATION : BY_TOTAL;
    diff->normalized_for = strcmp(diff->sums[AFTER].event, "live") == 0 ? "snapshots" : "duration";
    if (diff->normalization != BY_DURATION) {
        diff->normalized_for = diff->normalization == BY_TOTAL ? "total count" : NULL;
        for (enum side side = BEFORE; side < SIDE_COUNT; side++)
            extents[side] = diff->normalized_for ? (double)diff->sums[side].unfiltered_total : 0;
    }
    diff->comparison.before_scale =
        extents[BEFORE] > 0 && extents[AFTER] > 0 ? extents[AFTER] / extents[BEFORE] : 1;
    return true;
}

static bool prepare(struct diff *diff, struct error *error) {
    if (!agree_on_unit(diff, error) || !choose_scale(diff, error))
        return false;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        const struct sum *sum = &diff->sums[side];
        /* A gate must not pass because nothing was recorded. */
        if (diff->fail_above >= 0 && sum->unfiltered_total == 0)
            return fail(error, "%s has no samples to compare", diff->arguments->operands[side]);
        diff->comparison.totals[side] = profile_total(sum->profile);
        diff->comparison.count_per_sample[side] = sum_count_per_sample(sum);
        if (!(diff->profiles[side] = profile_comparable_copy(sum->profile)))
            return fail(error, "out of memory");
    }
    return true;
}

static void print_text(const struct diff *diff, struct method_table *table) {
    print_summary("Before: ", &diff->sums[BEFORE]);
    print_summary("After:  ", &diff->sums[AFTER]);
    struct change whole = comparison_change(&diff->comparison, diff->comparison.totals);
    if (diff->normalization == BY_TOTAL && !diff->sums[AFTER].filter.is_active)
        puts("Change: in shares of each profile, since they are normalised for total count");
    else
        printf("Change: %+.1f%%%s in all, %s%s\n", whole.growth,
               whole.is_noise && whole.growth != 0 ? "~" : "",
               diff->normalized_for ? "normalised for " : "not normalised",
               diff->normalized_for ? diff->normalized_for : "");
    comparison_print(&diff->comparison, table, diff->limit);
}

static bool write_diff_page(const struct diff *diff) {
    struct html_page page = {.title = arguments_value(diff->arguments, "title"),
                             .profile = diff->profiles[AFTER],
                             .before = diff->profiles[BEFORE],
                             .before_scale = diff->comparison.before_scale,
                             .normalised_for = diff->normalized_for,
                             .count_per_sample = diff->comparison.count_per_sample[AFTER],
                             .before_count_per_sample = diff->comparison.count_per_sample[BEFORE]};
    return write_page(page, &diff->sums[AFTER], diff->result, diff->output);
}

static bool compare(struct diff *diff) {
    struct error error = {"out of memory"};
    struct method_table table = {0};
    bool is_good = prepare(diff, &error) &&
                   method_table_build(&table, diff->profiles[BEFORE], diff->profiles[AFTER]);
    if (!is_good)
        report("%s", error.text);
    else if (diff->output)
        is_good = write_diff_page(diff);
    else
        print_text(diff, &table);
    if (is_good && diff->fail_above >= 0)
        is_good = comparison_passes(&diff->comparison, &table, diff->fail_above);
    method_table_free(&table);
    return is_good;
}

static int run_diff(const struct arguments *arguments) {
    struct diff diff = {.arguments = arguments};
    int status = parse_options(&diff);
    if (status != STATUS_SUCCESS)
        return status;
    bool is_good = load_sides(&diff) && compare(&diff) && diff.result == LOAD_WHOLE;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        sum_free(&diff.sums[side]);
        profile_destroy(diff.profiles[side]);
    }
    return is_good ? STATUS_SUCCESS : STATUS_FAILURE;
}

static const struct command_option diff_options[] = {
    {"output", 'o', "OUT.html", "Write a red and blue flame graph in place of the table"},
    {"title", 0, "TEXT", "Its title"},
    {"fail-above", 0, "PERCENT",
     "Exit with 1 if a method, or the whole, grew by more than PERCENT of BEFORE's total, beyond "
     "sampling noise"},
    {"normalize", 0, "HOW",
     "duration compares rates, and is the default if both sides say how long they ran; total "
     "compares shares; none suits two runs of a fixed job"},
    {"before-from", 0, "WHEN", "Give BEFORE its own time range; --from and --to then select AFTER"},
    {"before-to", 0, "WHEN", "The end of that range"},
    LIMIT_OPTION,
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .synopsis = "BEFORE AFTER [-o OUT.html]",
    .summary = "Show what changed between two profiles",
    .details = "Shows which methods grew and shrank, and marks changes that sampling alone could\n"
               "explain. Generated names, such as those of lambdas, are matched across runs.\n\n"
               "BEFORE and AFTER are each a file, a window folder, or - for standard input.\n",
    .examples = "  sampler diff old.collapsed.gz new.collapsed.gz -o change.html\n"
                "  sampler diff main.collapsed.gz branch.collapsed.gz --fail-above 5\n"
                "  sampler diff profiles profiles --before-to 14:00 --from 14:00\n",
    .options = diff_options,
    .shared_options = selection_options,
    .run = run_diff,
};
