#include "cli/profiles/comparison.h"
#include "cli/profiles/page.h"
#include "cli/profiles/present.h"
#include "cli/profiles/query/inputs.h"
#include "cli/profiles/sum.h"
#include "cli/report.h"
#include "output/writer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum normalization {
    BY_DURATION,
    BY_TOTAL,
    BY_NOTHING,
    BY_WHAT_IS_KNOWN,
};

static const char *const normalization_names[] = {"duration", "total", "none"};

struct diff {
    const struct arguments *arguments;
    struct selection selections[SIDE_COUNT];
    char *operands[SIDE_COUNT];
    struct input both; /* a pipe that holds both sides */
    char spool_path[32];
    const char *output;
    size_t limit;
    double fail_above; /* negative if not given */
    enum normalization normalization;
    struct grouping grouping;

    enum side side; /* the one being read */
    struct ranking *ranking;
    struct sum sums[SIDE_COUNT]; /* only for a page */
    struct totals totals[SIDE_COUNT];
    enum query_result result;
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
    const char *text = arguments_value(diff->arguments, "normalize");
    diff->normalization = BY_WHAT_IS_KNOWN;
    for (size_t i = 0; text && i < COUNT_OF(normalization_names); i++)
        if (strcmp(text, normalization_names[i]) == 0)
            diff->normalization = (enum normalization)i;
    if (text && diff->normalization == BY_WHAT_IS_KNOWN)
        return usage_error(diff->arguments, "--normalize '%s': expected duration, total or none",
                           text);
    return STATUS_SUCCESS;
}

static int parse_selections(struct diff *diff) {
    if (selection_parse(diff->arguments, &diff->selections[AFTER]) ||
        grouping_parse(&diff->selections[AFTER], &diff->grouping))
        return STATUS_USAGE;
    diff->grouping.is_comparable = true;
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

static bool may_be_one_file(const char *operand) {
    struct stat status;
    return strcmp(operand, "-") == 0 || (stat(operand, &status) == 0 && !S_ISDIR(status.st_mode));
}

static int parse_options(struct diff *diff) {
    const struct arguments *arguments = diff->arguments;
    int count = arguments->operand_count;
    if (count != SIDE_COUNT && (count != 1 || !may_be_one_file(arguments->operands[0])))
        return usage_error(arguments, "name two files or folders, BEFORE and AFTER");
    diff->operands[BEFORE] = arguments->operands[0];
    diff->operands[AFTER] = arguments->operands[count - 1];
    if (count == SIDE_COUNT && !strcmp(diff->operands[BEFORE], "-") &&
        !strcmp(diff->operands[AFTER], "-"))
        return usage_error(arguments, "only one side can come from standard input");
    if (parse_selections(diff) || parse_limit(arguments, USUAL_LIMIT, &diff->limit) ||
        parse_fail_above(diff) || parse_normalization(diff))
        return STATUS_USAGE;
    diff->output = arguments_value(arguments, "output");
    if (diff->output && strcmp(diff->output, "-") == 0 && arguments_has(arguments, "json"))
        return usage_error(arguments, "-o - and --json both need standard output");
    if (!diff->output || strcmp(diff->output, "-") == 0)
        return STATUS_SUCCESS;
    if (profile_format_of_path(diff->output) != FORMAT_HTML)
        return usage_error(arguments, "-o '%s': a comparison can only be written as .html",
                           diff->output);
    return check_output(arguments, diff->output);
}

static bool add_part(void *context, struct part *part, struct error *error) {
    struct diff *diff = context;
    return (ranking_add(diff->ranking, diff->side, part) || fail(error, "out of memory")) &&
           (!diff->output || sum_add(&diff->sums[diff->side], part, error));
}

static bool scale_side(void *context, uint64_t factor) {
    struct diff *diff = context;
    ranking_scale(diff->ranking, diff->side, factor);
    return !diff->output || sum_scale(&diff->sums[diff->side], factor);
}

static bool spool_shared_pipe(struct diff *diff) {
    struct error error;
    diff->both.path = diff->operands[BEFORE];
    if (diff->arguments->operand_count == 1 && !input_spool(&diff->both, &error))
        return !report_failure("%s", error.text);
    if (diff->both.spool) {
        snprintf(diff->spool_path, sizeof diff->spool_path, "/dev/fd/%d", fileno(diff->both.spool));
        diff->operands[BEFORE] = diff->operands[AFTER] = diff->spool_path;
    }
    return true;
}

static bool read_sides(struct diff *diff) {
    if (!(diff->ranking = ranking_create(diff->grouping, (struct neighbours){0})) ||
        !sum_init(&diff->sums[BEFORE]) || !sum_init(&diff->sums[AFTER]))
        return !report_failure("out of memory");
    for (diff->side = BEFORE; diff->side < SIDE_COUNT; diff->side++) {
        struct query query = {.selection = &diff->selections[diff->side],
                              .operands = &diff->operands[diff->side],
                              .operand_count = 1,
                              .visitor = {.visit = add_part, .scale = scale_side, .context = diff}};
        if (diff->arguments->operand_count == 1)
            query.side = diff->side == BEFORE ? SIDE_BEFORE : SIDE_AFTER;
        enum query_result result = query_run(&query, &diff->totals[diff->side]);
        if (result == QUERY_FAILED)
            return false;
        if (result == QUERY_PARTIAL)
            diff->result = result;
    }
    return true;
}

static bool convert_to_time(struct diff *diff, enum side side, struct error *error) {
    uint64_t factor;
    diff->side = side;
    return totals_convert_to_time(&diff->totals[side], &factor, error) && scale_side(diff, factor);
}

static bool agree_on_unit(struct diff *diff, struct error *error) {
    const struct metadata *before = &diff->totals[BEFORE].metadata;
    const struct metadata *after = &diff->totals[AFTER].metadata;
    char *const *names = diff->operands;
    struct error cause;
    if (*before->event && *after->event && strcmp(before->event, after->event) != 0)
        return fail(error, "cannot compare the %s profile %s with the %s profile %s", before->event,
                    names[BEFORE], after->event, names[AFTER]);
    if (!metadata_check_units(before, after, &cause))
        return fail(error, "%s: %s", names[AFTER], cause.text);
    if (before->unit == UNIT_UNKNOWN || after->unit == UNIT_UNKNOWN ||
        (before->unit == after->unit && before->interval == after->interval))
        return true;
    return convert_to_time(diff, BEFORE, error) && convert_to_time(diff, AFTER, error);
}

/* What is live is a level, not a flow: it grows with the number of snapshots, not with time. */
static double extent_of(const struct diff *diff, enum side side) {
    const struct totals *totals = &diff->totals[side];
    /* Counted events, such as page-faults, have no unit but a period. */
    if (totals->metadata.unit == UNIT_UNKNOWN && totals->metadata.interval <= 0)
        return 0;
    return (double)(totals->is_snapshot ? totals->metadata.merged
                                        : metadata_duration(&totals->metadata));
}

static bool choose_scale(struct diff *diff, struct error *error) {
    double extents[SIDE_COUNT] = {extent_of(diff, BEFORE), extent_of(diff, AFTER)};
    bool has_durations = extents[BEFORE] > 0 && extents[AFTER] > 0;
    if (diff->normalization == BY_DURATION && !has_durations)
        return fail(error, "%s does not say how long it ran, which --normalize duration needs",
                    diff->operands[extents[BEFORE] > 0 ? AFTER : BEFORE]);
    if (diff->normalization == BY_WHAT_IS_KNOWN)
        diff->normalization = has_durations ? BY_DURATION : BY_TOTAL;
    diff->normalized_for = diff->totals[AFTER].is_snapshot ? "snapshots" : "duration";
    if (diff->normalization != BY_DURATION) {
        diff->normalized_for = diff->normalization == BY_TOTAL ? "total count" : NULL;
        for (enum side side = BEFORE; side < SIDE_COUNT; side++)
            extents[side] = diff->normalized_for ? (double)diff->totals[side].unfiltered : 0;
    }
    diff->comparison.before_scale =
        extents[BEFORE] > 0 && extents[AFTER] > 0 ? extents[AFTER] / extents[BEFORE] : 1;
    return true;
}

static bool prepare(struct diff *diff, struct error *error) {
    if (!agree_on_unit(diff, error) || !choose_scale(diff, error))
        return false;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        const struct totals *totals = &diff->totals[side];
        /* A gate must not pass because nothing was recorded. */
        if (diff->fail_above >= 0 && totals->unfiltered == 0)
            return fail(error, "%s has no samples to compare", diff->operands[side]);
        diff->comparison.totals[side] = totals->weight;
        diff->comparison.count_per_sample[side] = totals_count_per_sample(totals);
    }
    return true;
}

static bool print_text(const struct diff *diff, const struct group_table *table) {
    if (!print_summary("Before: ", &diff->totals[BEFORE]) ||
        !print_summary("After:  ", &diff->totals[AFTER]))
        return false;
    struct change whole = comparison_change(&diff->comparison, diff->comparison.totals);
    if (diff->normalization == BY_TOTAL && !diff->totals[AFTER].is_filtered)
        puts("Change: in shares of each profile, since they are normalised for total count");
    else
        printf("Change: %+.1f%%%s in all, %s%s\n", whole.growth,
               whole.is_noise && whole.growth != 0 ? "~" : "",
               diff->normalized_for ? "normalised for " : "not normalised",
               diff->normalized_for ? diff->normalized_for : "");
    comparison_print(&diff->comparison, table, &diff->grouping, diff->limit);
    return true;
}

static void print_json(const struct diff *diff, const struct group_table *table) {
    fputs("{\"before\": {", stdout);
    print_json_summary(&diff->totals[BEFORE]);
    fputs("},\n\"after\": {", stdout);
    print_json_summary(&diff->totals[AFTER]);
    fputs("},\n\"total\": ", stdout);
    comparison_print_json_change(&diff->comparison, diff->comparison.totals);
    print_json_text("unit", unit_name(&diff->totals[AFTER].metadata));
    print_json_text("by", grouping_name(&diff->grouping));
    print_json_text("normalize", normalization_names[diff->normalization]);
    printf(", \"before_scale\": %.9g,\n\"rows\": ", diff->comparison.before_scale);
    comparison_print_json(&diff->comparison, table, diff->limit);
    puts("}");
}

static bool write_diff_page(const struct diff *diff) {
    struct profile *profiles[SIDE_COUNT];
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        *profile_metadata(diff->sums[side].profile) = diff->totals[side].metadata;
        profiles[side] =
            profile_comparable_copy(diff->sums[side].profile, diff->grouping.has_lines);
    }
    struct html_page page = {.title = arguments_value(diff->arguments, "title"),
                             .profile = profiles[AFTER],
                             .before = profiles[BEFORE],
                             .before_scale = diff->comparison.before_scale,
                             .normalised_for = diff->normalized_for,
                             .count_per_sample = diff->comparison.count_per_sample[AFTER],
                             .before_count_per_sample = diff->comparison.count_per_sample[BEFORE]};
    bool is_written = page.profile && page.before
                          ? write_page(page, &diff->selections[AFTER], diff->result, diff->output)
                          : !report_failure("out of memory");
    profile_destroy(profiles[BEFORE]);
    profile_destroy(profiles[AFTER]);
    return is_written;
}

static bool compare(struct diff *diff) {
    struct error error;
    if (!prepare(diff, &error))
        return !report_failure("%s", error.text);
    struct group_table table = ranking_finish(diff->ranking);
    comparison_sort(&diff->comparison, &table);
    if (diff->output && !write_diff_page(diff))
        return false;
    if (arguments_has(diff->arguments, "json"))
        print_json(diff, &table);
    else if (!diff->output && !print_text(diff, &table))
        return !report_failure("out of memory");
    return diff->fail_above < 0 || comparison_passes(&diff->comparison, &table, diff->fail_above);
}

static int run_diff(const struct arguments *arguments) {
    struct diff diff = {.arguments = arguments};
    int status = parse_options(&diff);
    if (status != STATUS_SUCCESS)
        return status;
    bool is_good = spool_shared_pipe(&diff) && read_sides(&diff) && compare(&diff) &&
                   diff.result == QUERY_WHOLE;
    if (diff.both.spool)
        fclose(diff.both.spool);
    ranking_destroy(diff.ranking);
    sum_free(&diff.sums[BEFORE]);
    sum_free(&diff.sums[AFTER]);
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
    GROUPING_OPTIONS,
    LIMIT_OPTION,
    JSON_OPTION,
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .synopsis = "BEFORE AFTER [-o OUT.html]",
    .summary = "Show what changed between two profiles",
    .details = "Shows which methods grew and shrank, and marks changes that sampling alone could\n"
               "explain. Generated names, such as those of lambdas, are matched across runs.\n\n"
               "BEFORE and AFTER are each a file, a window folder, or - for standard input.\n"
               "One file in place of both is what difffolded.pl wrote, with two counts a line.\n",
    .examples = "  sampler diff old.collapsed.gz new.collapsed.gz -o change.html\n"
                "  sampler diff main.collapsed.gz branch.collapsed.gz --fail-above 5\n"
                "  sampler diff profiles profiles --before-to 14:00 --from 14:00\n",
    .options = diff_options,
    .shared_options = selection_options,
    .run = run_diff,
};
