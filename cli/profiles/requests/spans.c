/* `spans`: a line for each name of request. */
#include "cli/json.h"
#include "cli/profiles/present.h"
#include "cli/profiles/requests/census.h"
#include "cli/profiles/requests/wording.h"
#include "cli/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum cost {
    COST_CPU,
    COST_ALLOC,
    COST_COUNT
};

struct costs {
    double sums[COST_COUNT];
};

struct survey {
    const struct selection *selection;
    struct census census;
    struct costs *costs; /* by name */
    size_t cost_capacity;
    bool has_event[COST_COUNT];
    struct metadata metadata; /* for its notices */
};

struct span_line {
    const char *name;
    const struct name_census *census;
    uint64_t each[COST_COUNT];
};

static bool add_costs(struct survey *survey, const struct part *part, enum cost cost) {
    int event = sample_log_find_event(part->log, cost == COST_CPU ? "cpu" : "alloc");
    if (event < 0)
        return true;
    survey->has_event[cost] = true;
    const struct metadata *metadata = &part->events[event].metadata;
    double unit = metadata->unit == UNIT_INTERVALS ? (double)metadata->interval : 1;
    for (const struct sample_row *row = part->rows; row < part->rows + part->row_count; row++) {
        const struct log_request *request = row->event == event ? part_request(part, row) : NULL;
        if (!request || !request_ends_in_range(part, request))
            continue;
        uint32_t name = census_text(&survey->census, part, request->name);
        if (name == PROFILE_NONE || !array_grow_zeroed(&survey->costs, &survey->cost_capacity,
                                                       name + 1, sizeof *survey->costs))
            return false;
        survey->costs[name].sums[cost] += (double)row->weight * unit;
    }
    return true;
}

static bool add_part(void *context, struct part *part, struct error *error) {
    struct survey *survey = context;
    metadata_merge(&survey->metadata, &part->event->metadata);
    return (census_add(&survey->census, part, survey->selection) &&
            add_costs(survey, part, COST_CPU) && add_costs(survey, part, COST_ALLOC)) ||
           fail(error, "out of memory");
}

static uint64_t rounded(double value) {
    return (uint64_t)fmin(fmax(round(value), 0), (double)(INT64_MAX / 2));
}

/* The name that took the most time in all comes first. */
static int compare_lines(const void *first, const void *second) {
    const struct span_line *a = first, *b = second;
    int order = (a->census->all.duration < b->census->all.duration) -
                (a->census->all.duration > b->census->all.duration);
    return order ? order : strcmp(a->name, b->name);
}

static size_t make_lines(const struct survey *survey, struct span_line *lines) {
    size_t count = 0;
    for (uint32_t id = 0; id < survey->census.name_count; id++) {
        const struct name_census *census = &survey->census.names[id];
        if (rounded(census->all.count) == 0)
            continue;
        struct span_line *line = &lines[count++];
        *line = (struct span_line){profile_text(survey->census.texts, id), census, {0}};
        for (enum cost cost = 0; id < survey->cost_capacity && cost < COST_COUNT; cost++)
            line->each[cost] = rounded(survey->costs[id].sums[cost] / census->all.count);
    }
    qsort(lines, count, sizeof *lines, compare_lines);
    return count;
}

static void print_table(const struct survey *survey, const struct span_line *lines, size_t count) {
    printf("%s\n\n%10s %9s %9s %9s %9s %10s  %-32s  %s\n",
           format_period(survey->census.covered.start, survey->census.covered.end, false).text,
           "COUNT", "MEDIAN", "P99", "MAX", "CPU EACH", "ALLOC EACH", "SLOWEST TRACE", "NAME");
    for (const struct span_line *line = lines; line < lines + count; line++) {
        const struct name_census *census = line->census;
        struct unit_text cpu = format_amount(line->each[COST_CPU], UNIT_NANOSECONDS, false);
        struct unit_text alloc = format_amount(line->each[COST_ALLOC], UNIT_BYTES, false);
        printf(
            "%10s %9s %9s %9s %9s %10s  %-32s  %s\n", format_count(rounded(census->all.count)).text,
            format_time(census_percentile(census, 0.5)).text,
            format_time(census_percentile(census, 0.99)).text,
            format_time(census_maximum(census)).text, survey->has_event[COST_CPU] ? cpu.text : "-",
            survey->has_event[COST_ALLOC] ? alloc.text : "-",
            census->slowest_count > 0 ? format_trace(census->slowest[0].trace).text : "-",
            line->name);
    }
}

static void print_json_line(const struct survey *survey, const struct span_line *line) {
    const struct name_census *census = line->census;
    fputs("{\"name\": ", stdout);
    print_json_string(stdout, line->name);
    printf(
        ", \"count\": %" PRIu64 ", \"mean_us\": %" PRIu64 ", \"median_us\": %" PRId64
        ", \"p90_us\": %" PRId64 ", \"p99_us\": %" PRId64 ", \"max_us\": %" PRId64,
        rounded(census->all.count), rounded(census->all.duration / census->all.count / MICROSECOND),
        census_percentile(census, 0.5) / MICROSECOND, census_percentile(census, 0.9) / MICROSECOND,
        census_percentile(census, 0.99) / MICROSECOND, census_maximum(census) / MICROSECOND);
    if (survey->has_event[COST_CPU])
        printf(", \"cpu_us\": %" PRIu64, line->each[COST_CPU] / MICROSECOND);
    if (survey->has_event[COST_ALLOC])
        printf(", \"alloc_bytes\": %" PRIu64, line->each[COST_ALLOC]);
    fputs(", \"slowest\": [", stdout);
    for (size_t i = 0; i < census->slowest_count; i++)
        printf("%s{\"trace_id\": \"%s\", \"time_us\": %" PRId64 ", \"duration_us\": %" PRId64 "}",
               i > 0 ? ", " : "", format_trace(census->slowest[i].trace).text,
               census->slowest[i].start / MICROSECOND, census->slowest[i].duration / MICROSECOND);
    fputs("]}", stdout);
}

static void print_json(const struct survey *survey, const struct span_line *lines, size_t count,
                       bool is_partial) {
    printf("{\"start_us\": %" PRId64 ", \"end_us\": %" PRId64 "%s%s, \"rows\": [",
           survey->census.covered.start / MICROSECOND, survey->census.covered.end / MICROSECOND,
           survey->census.is_estimate ? ", \"estimated\": true" : "",
           is_partial ? ", \"partial\": true" : "");
    for (size_t i = 0; i < count; i++) {
        fputs(i > 0 ? ",\n " : "\n ", stdout);
        print_json_line(survey, &lines[i]);
    }
    puts("]}");
}

static int print_survey(const struct survey *survey, size_t limit, enum query_result result) {
    struct span_line *lines = calloc(survey->census.name_count + 1, sizeof *lines);
    if (!lines)
        return report_failure("out of memory");
    size_t count = make_lines(survey, lines);
    if (arguments_has(survey->selection->arguments, "json")) {
        print_json(survey, lines, smaller(count, limit), result == QUERY_PARTIAL);
    } else if (count == 0) {
        puts("No request matches.");
    } else {
        print_table(survey, lines, smaller(count, limit));
        print_hidden_rows(count, limit);
        if (survey->census.is_estimate)
            puts("\nThe range cuts a window, in which requests without a sample were estimated.");
    }
    free(lines);
    report_notices(&survey->metadata);
    return result == QUERY_WHOLE ? STATUS_SUCCESS : STATUS_FAILURE;
}

static int run_spans(const struct arguments *arguments) {
    struct selection selection;
    size_t limit;
    if (selection_refuse_events(arguments) || selection_parse(arguments, &selection) ||
        parse_limit(arguments, USUAL_LIMIT, &limit))
        return STATUS_USAGE;
    selection.needed_by[NEED_SPANS] = "'sampler spans'";
    struct survey survey = {.selection = &selection, .census.texts = profile_create()};
    if (!survey.census.texts)
        return report_failure("out of memory");
    struct query query = {.mode = QUERY_COPY,
                          .selection = &selection,
                          .operands = arguments->operands,
                          .operand_count = arguments->operand_count,
                          .visitor = {.visit = add_part, .context = &survey}};
    struct totals totals;
    enum query_result result = query_run(&query, &totals);
    int status = result == QUERY_FAILED ? STATUS_FAILURE : print_survey(&survey, limit, result);
    census_free(&survey.census);
    profile_destroy(survey.census.texts);
    free(survey.costs);
    return status;
}

const struct command spans_command = {
    .name = "spans",
    .synopsis = "INPUT...",
    .summary = "List requests by name, with their durations and costs",
    .details = "For each name of request: how many there were, how long they took, the CPU time\n"
               "and the allocation of each, and the slowest trace that has samples. Every request\n"
               "counts, whether or not it was sampled.\n\n"
               "Mark requests with sampler-otel.jar or Sampler.span(). INPUT is any mix of\n"
               ".samples files, window folders and -.\n",
    .examples = "  sampler spans /var/log/profiles --last 1h\n"
                "  sampler spans /var/log/profiles --span 'GET /cart*' --json\n",
    .options = (const struct command_option[]){LIMIT_OPTION, JSON_OPTION, {0}},
    .shared_options = selection_options,
    .refused_options = selection_event_options,
    .run = run_spans,
};
