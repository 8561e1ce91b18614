#include "cli/profiles/comparison.h"

#include "cli/profiles/present.h"
#include "cli/report.h"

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

static int compare_methods(const void *first, const void *second, void *comparison) {
    const struct method *a = first;
    const struct method *b = second;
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

void comparison_print(const struct comparison *comparison, struct method_table *table,
                      size_t limit) {
    qsort_r(table->methods, table->count, sizeof *table->methods, compare_methods,
            (void *)comparison);
    printf("\n%7s  %7s %7s  %7s  %7s %7s  METHOD\n", "SELF", "before", "after", "TOTAL", "before",
           "after");
    for (size_t i = 0; i < smaller(table->count, limit); i++) {
        print_change(comparison_change(comparison, table->methods[i].self));
        print_change(comparison_change(comparison, table->methods[i].total));
        puts(table->methods[i].name);
    }
    print_hidden_rows(table->count, limit);
    puts("\nFigures are percent of BEFORE's total; ~ marks a change within sampling noise.");
}

static double real_growth(const struct comparison *comparison, const uint64_t counts[SIDE_COUNT]) {
    struct change change = comparison_change(comparison, counts);
    return change.is_noise ? 0 : change.growth - ROUNDING;
}

bool comparison_passes(const struct comparison *comparison, const struct method_table *table,
                       double percent) {
    /* A method's own growth names the cause best, so it is looked for first. */
    for (int is_total = 0; is_total <= 1; is_total++) {
        const char *worst = NULL;
        double most = percent;
        for (size_t i = 0; i < table->count; i++) {
            const struct method *method = &table->methods[i];
            double growth = real_growth(comparison, is_total ? method->total : method->self);
            if (growth > most) {
                most = growth;
                worst = method->name;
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
