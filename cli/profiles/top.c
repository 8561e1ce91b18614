#include "cli/profiles/methods.h"
#include "cli/profiles/present.h"
#include "cli/report.h"

#include <stdlib.h>
#include <string.h>

struct top_options {
    struct selection selection;
    size_t limit;
    bool by_total;
};

static int descending(uint64_t a, uint64_t b) {
    return (a < b) - (a > b);
}

static int compare_methods(const void *first, const void *second, void *by_total) {
    const struct method *a = first;
    const struct method *b = second;
    int self = descending(a->self[AFTER], b->self[AFTER]);
    int total = descending(a->total[AFTER], b->total[AFTER]);
    int order = *(const bool *)by_total ? 2 * total + self : 2 * self + total;
    return order ? order : strcmp(a->name, b->name);
}

static void print_table(const struct method_table *table, const struct profile *profile,
                        const struct top_options *options) {
    enum count_unit unit = profile_metadata(profile)->unit;
    bool is_exact = options->selection.as_time;
    size_t rows = smaller(table->count, options->limit);
    size_t longest = strlen("TOTAL");
    for (size_t i = 0; i < rows; i++) {
        const struct method *method = &table->methods[i];
        longest = larger(longest, strlen(format_amount(method->self[AFTER], unit, is_exact).text));
        longest = larger(longest, strlen(format_amount(method->total[AFTER], unit, is_exact).text));
    }
    int width = (int)longest;
    double percent = 100 / (double)profile_total(profile);
    printf("\n%7s  %*s  %7s  %*s  METHOD\n", "SELF%", width, "SELF", "TOTAL%", width, "TOTAL");
    for (const struct method *method = table->methods; method < table->methods + rows; method++)
        printf("%6.1f%%  %*s  %6.1f%%  %*s  %s\n", (double)method->self[AFTER] * percent, width,
               format_amount(method->self[AFTER], unit, is_exact).text,
               (double)method->total[AFTER] * percent, width,
               format_amount(method->total[AFTER], unit, is_exact).text, method->name);
    print_hidden_rows(table->count, options->limit);
}

static bool print_top(const struct sum *sum, struct top_options *options) {
    struct method_table table;
    bool is_built = method_table_build(&table, NULL, sum->profile);
    if (is_built) {
        qsort_r(table.methods, table.count, sizeof *table.methods, compare_methods,
                &options->by_total);
        print_summary("Profile: ", sum);
        if (table.count > 0)
            print_table(&table, sum->profile, options);
        else
            puts("There are no samples.");
    } else {
        report("out of memory");
    }
    method_table_free(&table);
    return is_built;
}

static int run_top(const struct arguments *arguments) {
    struct top_options options;
    if (selection_parse(arguments, &options.selection) || parse_limit(arguments, &options.limit))
        return STATUS_USAGE;
    const char *sort = arguments_value(arguments, "sort");
    options.by_total = sort && strcmp(sort, "total") == 0;
    if (sort && !options.by_total && strcmp(sort, "self") != 0)
        return usage_error(arguments, "--sort '%s': expected self or total", sort);

    struct load_request request = {.selection = &options.selection,
                                   .operands = arguments->operands,
                                   .operand_count = arguments->operand_count};
    struct sum sum;
    enum load_result result = load(&request, &sum);
    bool is_printed = result != LOAD_FAILED && print_top(&sum, &options);
    sum_free(&sum);
    return is_printed && result == LOAD_WHOLE ? STATUS_SUCCESS : STATUS_FAILURE;
}

const struct command top_command = {
    .name = "top",
    .synopsis = "INPUT...",
    .summary = "List the hottest methods",
    .details = "Lists the hottest methods. SELF is spent in the method itself, and TOTAL also in\n"
               "all that it calls.\n\n" INPUT_HELP,
    .examples = "  sampler top app.collapsed.gz\n"
                "  sampler top /var/log/profiles --from 14:02 --to 14:05\n"
                "  sampler top /var/log/profiles --event alloc --last 10m --sort total\n",
    .options = (const struct command_option[]){LIMIT_OPTION,
                                               {"sort", 0, "COLUMN", "self, the default, or total"},
                                               {0}},
    .shared_options = selection_options,
    .run = run_top,
};
