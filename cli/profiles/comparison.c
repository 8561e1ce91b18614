#include "cli/profiles/comparison.h"

#include "cli/json.h"
#include "cli/profiles/present.h"
#include "cli/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Chance exceeds three standard deviations for about one method in 370. */
#define NOISE_DEVIATIONS 3
/* Below what the table can show. */
#define ROUNDING 1e-9

struct change comparison_change(const struct comparison *comparison,
                                const uint64_t counts[SIDE_COUNT]) {
    double scale = comparison->before_scale;
    double before = (double)counts[BEFORE] * scale;
    double after = (double)counts[AFTER];
    /* Samples arrive as a Poisson process, so the variance of their number is that number. */
    double variance = after * comparison->count_per_sample[AFTER] +
                      before * scale * comparison->count_per_sample[BEFORE];
    double whole = comparison->totals[BEFORE] > 0 ? (double)comparison->totals[BEFORE] * scale
                                                  : (double)comparison->totals[AFTER];
    double percent = whole > 0 ? 100 / whole : 0;
    double growth = (after - before) * percent;
    return (struct change){before * percent, after * percent, fabs(growth) < ROUNDING ? 0 : growth,
                           fabs(after - before) <= NOISE_DEVIATIONS * sqrt(variance)};
}

static int larger_first(double a, double b) {
    return (fabs(a) < fabs(b)) - (fabs(a) > fabs(b));
}

/* Real changes in a method itself, then real changes under one, then noise. */
static int rank(struct change self, struct change total) {
    return !self.is_noise ? 0 : !total.is_noise ? 1 : 2;
}

static int compare_groups(const void *first, const void *second, void *comparison) {
    const struct group *a = first;
    const struct group *b = second;
    struct change a_self = comparison_change(comparison, a->self);
    struct change b_self = comparison_change(comparison, b->self);
    struct change a_total = comparison_change(comparison, a->total);
    struct change b_total = comparison_change(comparison, b->total);
    int order = rank(a_self, a_total) - rank(b_self, b_total);
    if (order == 0 && rank(a_self, a_total) != 1)
        order = larger_first(a_self.growth, b_self.growth);
    if (order == 0)
        order = larger_first(a_total.growth, b_total.growth);
    return order ? order : strcmp(a->name, b->name);
}

static void print_change(struct change change) {
    printf("%+7.1f%c %6.1f%% %6.1f%%  ", change.growth,
           change.is_noise && change.growth != 0 ? '~' : ' ', change.before, change.after);
}

void comparison_sort(const struct comparison *comparison, struct group_table *table) {
    qsort_r(table->groups, table->count, sizeof *table->groups, compare_groups, (void *)comparison);
}

void comparison_print_json_change(const struct comparison *comparison,
                                  const uint64_t counts[SIDE_COUNT]) {
    struct change change = comparison_change(comparison, counts);
    printf("{\"before\": %" PRIu64 ", \"after\": %" PRIu64 ", \"before_percent\": %.4f, "
           "\"after_percent\": %.4f, \"growth_percent\": %.4f, \"noise\": %s}",
           counts[BEFORE], counts[AFTER], change.before, change.after, change.growth,
           change.is_noise ? "true" : "false");
}

void comparison_print_json(const struct comparison *comparison, const struct group_table *table,
                           size_t limit) {
    putchar('[');
    for (size_t i = 0; i < smaller(table->count, limit); i++) {
        printf("%s\n  {\"name\": ", i > 0 ? "," : "");
        print_json_string(stdout, table->groups[i].name);
        fputs(", \"self\": ", stdout);
        comparison_print_json_change(comparison, table->groups[i].self);
        fputs(", \"total\": ", stdout);
        comparison_print_json_change(comparison, table->groups[i].total);
        putchar('}');
    }
    fputs("\n]", stdout);
}

void comparison_print(const struct comparison *comparison, const struct group_table *table,
                      const struct grouping *grouping, size_t limit) {
    printf("\n%7s  %7s %7s  %7s  %7s %7s  ", "SELF", "before", "after", "TOTAL", "before", "after");
    grouping_print_heading(grouping);
    putchar('\n');
    for (size_t i = 0; i < smaller(table->count, limit); i++) {
        print_change(comparison_change(comparison, table->groups[i].self));
        print_change(comparison_change(comparison, table->groups[i].total));
        puts(table->groups[i].name);
    }
    print_hidden_rows(table->count, limit);
    puts("\nFigures are percent of BEFORE's total; ~ marks a change within sampling noise.");
}

static double real_growth(const struct comparison *comparison, const uint64_t counts[SIDE_COUNT]) {
    struct change change = comparison_change(comparison, counts);
    return change.is_noise ? 0 : change.growth - ROUNDING;
}

bool comparison_passes(const struct comparison *comparison, const struct group_table *table,
                       double percent) {
    /* A method's own growth names the cause best, so it is looked for first. */
    for (int is_total = 0; is_total <= 1; is_total++) {
        const char *worst = NULL;
        double most = percent;
        for (size_t i = 0; i < table->count; i++) {
            const struct group *group = &table->groups[i];
            double growth = real_growth(comparison, is_total ? group->total : group->self);
            if (growth > most) {
                most = growth;
                worst = group->name;
            }
        }
        if (worst) {
            report("regression: %s%s grew by %.1f%% of the profile, above the limit of %g%%", worst,
                   is_total ? " with its callees" : "", most, percent);
            return false;
        }
    }
    double growth = real_growth(comparison, comparison->totals);
    if (growth > percent)
        report("regression: the whole profile grew by %.1f%%, above the limit of %g%%", growth,
               percent);
    return growth <= percent;
}
