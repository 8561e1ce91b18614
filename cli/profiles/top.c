/* `top`: a table of where the weight is, and for snapshots, of what grows. */
#include "cli/json.h"
#include "cli/profiles/growth.h"
#include "cli/profiles/present.h"
#include "cli/profiles/ranking.h"
#include "cli/profiles/stack_text.h"
#include "cli/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    HINTED_METHODS = 3,
    SHOWN_LEAKS = 5,
};

struct top {
    struct selection selection;
    struct grouping grouping;
    struct neighbours neighbours;
    size_t limit;
    bool by_total;
    bool is_json;

    struct ranking *ranking;
    /* By method, wall time is nearly all in the C library's one way to wait. So unless the user
     * chose a view, it is ranked by the application's methods as well. NULL otherwise. */
    struct ranking *by_app;
    struct growth *growth;
    struct totals totals;
    struct growth_report leaks;
    struct stack_text stack;
};

static int descending(uint64_t a, uint64_t b) {
    return (a < b) - (a > b);
}

static bool is_no_app(const struct group *group) {
    return strcmp(group->name, NO_APP_GROUP) == 0;
}

static int compare_groups(const void *first, const void *second, void *by_total) {
    const struct group *a = first, *b = second;
    int self = descending(a->self[AFTER], b->self[AFTER]);
    int total = descending(a->total[AFTER], b->total[AFTER]);
    int order = 4 * (is_no_app(a) - is_no_app(b)) +
                (*(const bool *)by_total ? 2 * total + self : 2 * self + total);
    return order ? order : strcmp(a->name, b->name);
}

static struct group_table sorted_table(struct ranking *ranking, bool by_total) {
    struct group_table table = ranking_finish(ranking);
    qsort_r(table.groups, table.count, sizeof *table.groups, compare_groups, &by_total);
    return table;
}

static struct unit_text amount_of(const struct top *top, uint64_t weight) {
    return format_amount(weight, top->totals.metadata.unit, top->selection.as_time);
}

static double percent_of(const struct top *top, uint64_t weight) {
    return (double)weight * (100 / (double)top->totals.weight);
}

static void print_row(const struct top *top, const struct group *group, int width) {
    printf("%6.1f%%  %*s  ", percent_of(top, group->self[AFTER]), width,
           amount_of(top, group->self[AFTER]).text);
    if (groups_frames(&top->grouping))
        printf("%6.1f%%  %*s  ", percent_of(top, group->total[AFTER]), width,
               amount_of(top, group->total[AFTER]).text);
    puts(group->name);
}

static void print_table(const struct top *top, const struct group_table *table) {
    size_t rows = smaller(table->count, top->limit);
    size_t longest = strlen("TOTAL");
    for (const struct group *group = table->groups; group < table->groups + rows; group++) {
        longest = larger(longest, strlen(amount_of(top, group->self[AFTER]).text));
        longest = larger(longest, strlen(amount_of(top, group->total[AFTER]).text));
    }
    int width = (int)longest;
    putchar('\n');
    if (groups_frames(&top->grouping))
        printf("%7s  %*s  ", "SELF%", width, "SELF");
    printf("%7s  %*s  ", "TOTAL%", width, "TOTAL");
    if (top->neighbours.glob)
        fputs(top->neighbours.are_callers ? "CALLING " : "CALLED ", stdout);
    grouping_print_heading(&top->grouping);
    putchar('\n');
    for (size_t i = 0; i < rows; i++)
        print_row(top, &table->groups[i], width);
    print_hidden_rows(table->count, top->limit);
    const struct group *last = &table->groups[table->count - 1];
    if (rows < table->count && is_no_app(last))
        printf("Stacks with no frame of the application have %.1f%%.\n",
               percent_of(top, last->total[AFTER]));
}

static bool print_leaks(struct top *top) {
    const struct growth_report *leaks = &top->leaks;
    if (leaks->snapshots < GROWTH_FEWEST_SNAPSHOTS)
        return true;
    printf(leaks->count > 0 ? "\nGrowing steadily across %s snapshots:\n"
                            : "\nNo stack grows steadily across %s snapshots.\n",
           format_count(leaks->snapshots).text);
    for (size_t i = 0; i < smaller(leaks->count, larger(SHOWN_LEAKS, top->limit / 4)); i++) {
        const struct growing_stack *leak = &leaks->growing[i];
        if (!stack_text_load(&top->stack, leaks->stacks, leak->node))
            return false;
        printf("  from %s to %s, %s an hour: ", format_size(leak->first).text,
               format_size(leak->last).text, format_size((uint64_t)leak->per_hour).text);
        stack_text_print_brief(&top->stack);
        putchar('\n');
    }
    print_hidden_rows(leaks->count, larger(SHOWN_LEAKS, top->limit / 4));
    return true;
}

static void hint_at_application(const struct top *top, const struct group_table *table) {
    struct buffer text = {0};
    for (size_t i = 0; i < smaller(table->count, HINTED_METHODS); i++)
        if (!is_no_app(&table->groups[i]) && table->groups[i].self[AFTER] > 0)
            buffer_printf(&text, "%s%s (%.1f%%)", i > 0 ? ", " : "", table->groups[i].name,
                          percent_of(top, table->groups[i].self[AFTER]));
    if (text.size > 0)
        report("the application's own time is mostly in %s; --by app lists all", text.data);
    buffer_free(&text);
}

static bool print_text(struct top *top, struct group_table table) {
    struct group_table by_app =
        top->by_app ? sorted_table(top->by_app, top->by_total) : (struct group_table){0};
    /* Scripts read the table by method, and do not read it from a terminal. */
    bool shows_app = by_app.count > 0 && !is_no_app(by_app.groups) && isatty(STDOUT_FILENO);
    if (shows_app) {
        table = by_app;
        top->grouping.by = BY_APP;
    }
    if (!print_summary("Profile: ", &top->totals))
        return false;
    if (table.matched.total[AFTER] > 0)
        printf("Matched: %s (%.1f%%), of which %s in those frames themselves\n",
               amount_of(top, table.matched.total[AFTER]).text,
               percent_of(top, table.matched.total[AFTER]),
               amount_of(top, table.matched.self[AFTER]).text);
    if (table.count > 0)
        print_table(top, &table);
    else if (top->totals.weight == 0)
        puts("There are no samples.");
    if (shows_app)
        puts("SELF includes what a method calls in the JDK and the JVM; --by method shows those.");
    else
        hint_at_application(top, &by_app);
    return print_leaks(top);
}

static bool print_json_leaks(struct top *top) {
    printf(", \"snapshots\": %zu, \"growing\": [", top->leaks.snapshots);
    for (size_t i = 0; i < top->leaks.count; i++) {
        const struct growing_stack *leak = &top->leaks.growing[i];
        if (!stack_text_load(&top->stack, top->leaks.stacks, leak->node))
            return false;
        printf("%s\n  {\"first\": %" PRIu64 ", \"last\": %" PRIu64
               ", \"per_hour\": %.0f, \"stack\": ",
               i > 0 ? "," : "", leak->first, leak->last, leak->per_hour);
        stack_text_print_json(&top->stack);
        putchar('}');
    }
    putchar(']');
    return true;
}

static bool print_json(struct top *top, struct group_table table) {
    putchar('{');
    print_json_summary(&top->totals);
    print_json_text("by", grouping_name(&top->grouping));
    if (top->neighbours.glob)
        printf(", \"matched\": {\"self\": %" PRIu64 ", \"total\": %" PRIu64 "}",
               table.matched.self[AFTER], table.matched.total[AFTER]);
    fputs(", \"rows\": [", stdout);
    for (size_t i = 0; i < smaller(table.count, top->limit); i++) {
        printf("%s\n  {\"name\": ", i > 0 ? "," : "");
        print_json_string(stdout, table.groups[i].name);
        printf(", \"self\": %" PRIu64 ", \"total\": %" PRIu64 "}", table.groups[i].self[AFTER],
               table.groups[i].total[AFTER]);
    }
    fputs("\n]", stdout);
    bool is_whole = !top->totals.is_snapshot || print_json_leaks(top);
    puts("}");
    return is_whole;
}

static bool print_top(struct top *top) {
    struct group_table table = sorted_table(top->ranking, top->by_total);
    if (top->neighbours.glob && table.matched.total[AFTER] == 0 && top->totals.weight > 0)
        report("no frame matches '%s'; a GLOB matches a whole frame, as in '*Parser.parse'",
               top->neighbours.glob);
    return ((!top->totals.is_snapshot || growth_finish(top->growth, &top->leaks)) &&
            (top->is_json ? print_json(top, table) : print_text(top, table))) ||
           !report_failure("out of memory");
}

static bool add_part(void *context, struct part *part, struct error *error) {
    struct top *top = context;
    bool is_by_app = top->by_app && strcmp(part->event->metadata.event, "wall") == 0;
    return (ranking_add(top->ranking, AFTER, part) &&
            (!is_by_app || ranking_add(top->by_app, AFTER, part))) ||
           fail(error, "out of memory");
}

static bool scale(void *context, uint64_t factor) {
    struct top *top = context;
    ranking_scale(top->ranking, AFTER, factor);
    if (top->by_app)
        ranking_scale(top->by_app, AFTER, factor);
    return true;
}

static bool see_snapshot(void *context, const struct part *part) {
    return growth_add(((struct top *)context)->growth, part);
}

static bool prepare(struct top *top) {
    const struct arguments *arguments = top->selection.arguments;
    struct grouping by_app = top->grouping;
    by_app.by = BY_APP;
    bool wants_app = !top->is_json && !top->neighbours.glob && !arguments_has(arguments, "by") &&
                     !arguments_has(arguments, "app") && !top->selection.spelling.threads;
    return (top->ranking = ranking_create(top->grouping, top->neighbours)) &&
           (!wants_app || (top->by_app = ranking_create(by_app, top->neighbours))) &&
           (top->growth = growth_create());
}

static int parse_view(const struct arguments *arguments, struct top *top) {
    const char *callers = arguments_value(arguments, "callers");
    const char *callees = arguments_value(arguments, "callees");
    top->neighbours = (struct neighbours){callers ? callers : callees, callers != NULL};
    if (callers && callees)
        return usage_error(arguments, "give only one of --callers and --callees");
    if (top->neighbours.glob && (!groups_frames(&top->grouping) || top->grouping.by == BY_APP))
        return usage_error(arguments, "--callers and --callees go with --by method, line, class or "
                                      "package; with others, use --include");
    const char *sort = arguments_value(arguments, "sort");
    top->by_total = sort ? strcmp(sort, "total") == 0 : top->neighbours.glob != NULL;
    if (sort && !top->by_total && strcmp(sort, "self") != 0)
        return usage_error(arguments, "--sort '%s': expected self or total", sort);
    return parse_limit(arguments, USUAL_LIMIT, &top->limit);
}

static int run_top(const struct arguments *arguments) {
    struct top top = {.is_json = arguments_has(arguments, "json")};
    if (selection_parse(arguments, &top.selection) ||
        grouping_parse(&top.selection, &top.grouping) || parse_view(arguments, &top))
        return STATUS_USAGE;
    struct query query = {
        .selection = &top.selection,
        .operands = arguments->operands,
        .operand_count = arguments->operand_count,
        .visitor = {
            .visit = add_part, .scale = scale, .see_snapshot = see_snapshot, .context = &top}};
    enum query_result result = QUERY_FAILED;
    if (prepare(&top))
        result = query_run(&query, &top.totals);
    else
        report("out of memory");
    bool is_printed = result != QUERY_FAILED && print_top(&top);
    ranking_destroy(top.ranking);
    ranking_destroy(top.by_app);
    growth_destroy(top.growth);
    stack_text_free(&top.stack);
    return is_printed && result == QUERY_WHOLE ? STATUS_SUCCESS : STATUS_FAILURE;
}

static const struct command_option top_options[] = {
    GROUPING_OPTIONS,
    {"callers", 0, "GLOB", "List what calls the frames that match"},
    {"callees", 0, "GLOB", "List what they call"},
    {"sort", 0, "COLUMN", "self, the default, or total"},
    LIMIT_OPTION,
    JSON_OPTION,
    {0},
};

const struct command top_command = {
    .name = "top",
    .synopsis = "INPUT...",
    .summary = "List the hottest methods, threads or requests",
    .details = "Lists the hottest methods. SELF is spent in the method itself, and TOTAL also in\n"
               "all that it calls. On a terminal, wall time is listed --by app. For live, it\n"
               "shows the last snapshot, and the stacks that grow steadily.\n\n" INPUT_HELP,
    .examples = "  sampler top app.collapsed.gz\n"
                "  sampler top /var/log/profiles --from 14:02:30.250 --to 14:02:30.750\n"
                "  sampler top /var/log/profiles --event alloc --last 10m --by pool\n"
                "  sampler top /var/log/profiles --callers '*/Pattern.compile'\n",
    .options = top_options,
    .shared_options = selection_options,
    .run = run_top,
};
