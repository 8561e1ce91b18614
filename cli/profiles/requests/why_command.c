/* `why`: prints the findings of why.h. */
#include "cli/json.h"
#include "cli/profiles/present.h"
#include "cli/profiles/requests/steps.h"
#include "cli/profiles/requests/wording.h"
#include "cli/profiles/stack_text.h"
#include "cli/report.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    USUAL_NAMES = 5,
    USUAL_SCENES = 40,
    AMOUNT_WIDTH = 11,
};

struct printer {
    const struct why_findings *findings;
    bool shows_stacks;
    size_t limit;
    struct buffer text;
    struct stack_text stack;
    bool has_failed;
};

static bool load_stack(struct printer *printer, uint32_t node) {
    printer->has_failed |= !stack_text_load(&printer->stack, printer->findings->stacks, node);
    return !printer->has_failed;
}

/* Returns the text, which is good until the next is begun. */
static const char *take_text(struct printer *printer) {
    printer->has_failed |= printer->text.failed;
    bool is_empty = printer->text.size == 0 || printer->text.failed;
    printer->text.size = 0;
    return is_empty ? "" : printer->text.data;
}

/* For people */

static void print_amount(int64_t time) {
    char text[40];
    snprintf(text, sizeof text, "+%s", format_time(time).text);
    printf("%*s  ", AMOUNT_WIDTH, text);
}

static void print_detail(struct printer *printer) {
    printf("%*s  %s\n", AMOUNT_WIDTH, "", take_text(printer));
}

static void print_stack(struct printer *printer, uint32_t node) {
    if (printer->shows_stacks && load_stack(printer, node))
        stack_text_print_whole(&printer->stack);
}

static void print_holder(struct printer *printer, const char *thread,
                         const struct whereabouts *holder) {
    if (!thread)
        return;
    word_holder(&printer->text, thread, holder);
    print_detail(printer);
    print_stack(printer, holder->stack);
}

static void print_cause(struct printer *printer, const struct answer *answer,
                        const struct cause *cause) {
    word_whereabouts(&printer->text, &cause->where);
    if (*cause->where.caller)
        buffer_printf(&printer->text, ", called by %s", cause->where.caller);
    print_amount(cause->extra);
    puts(take_text(printer));
    print_stack(printer, cause->where.stack);
    print_holder(printer, cause->holder_thread, &cause->holder);
    word_evidence(&printer->text, answer, cause);
    if (answer->slow.from > 0 && trace_is_given(cause->traces[0]))
        buffer_printf(&printer->text, "; see --trace %s", format_trace(cause->traces[0]).text);
    print_detail(printer);
}

static void print_rest(struct printer *printer, const struct answer *answer) {
    for (size_t i = 0; i < answer->ordinary_count; i++) {
        const struct cause *cause = &answer->causes[answer->cause_count + i];
        word_whereabouts(&printer->text, &cause->where);
        print_amount(cause->extra);
        printf("ordinary variation: %s\n", take_text(printer));
    }
    if (answer->unseen > 0) {
        print_amount(answer->unseen);
        puts(printer->findings->lacks_wall
                 ? "unexplained: waits, which the recording lacks"
                 : "unexplained: on no thread, as in an executor's queue or an asynchronous call");
    }
    bool has_lines = answer->cause_count + answer->ordinary_count > 0 || answer->unseen > 0;
    if (has_lines && answer->scattered >= (answer->slow.mean - answer->typical.mean) / 50) {
        print_amount(answer->scattered);
        puts("unexplained: spread too thinly to tell from chance");
    }
}

static void print_answer(struct printer *printer, const struct answer *answer) {
    word_groups(&printer->text, answer);
    printf("%s: %s.\n", answer->name, take_text(printer));
    word_verdict(&printer->text, answer, printer->findings);
    if (answer->verdict != VERDICT_EXPLAINED)
        printf("  %s\n", take_text(printer));
    for (size_t i = 0; i < answer->cause_count; i++)
        print_cause(printer, answer, &answer->causes[i]);
    print_rest(printer, answer);
}

static int compare_lengths(const void *first, const void *second) {
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a < b) - (a > b);
}

/* The length of the shortest scene that the limit leaves in. */
static int64_t least_shown(struct printer *printer) {
    const struct why_findings *findings = printer->findings;
    if (findings->scene_count <= printer->limit)
        return 0;
    int64_t *lengths = calloc(findings->scene_count, sizeof *lengths);
    printer->has_failed |= !lengths;
    if (!lengths)
        return 0;
    for (size_t i = 0; i < findings->scene_count; i++)
        lengths[i] = findings->scenes[i].length;
    qsort(lengths, findings->scene_count, sizeof *lengths, compare_lengths);
    int64_t least = lengths[printer->limit] + (lengths[0] > lengths[printer->limit]);
    free(lengths);
    return least;
}

static void print_story(struct printer *printer) {
    const struct why_findings *findings = printer->findings;
    if (findings->answer_count == 0)
        puts("The trace's request does not end in the input.");
    printf("\nFrom %s:\n%*s %10s  %-24s %s\n", format_moment(findings->trace_start).text,
           AMOUNT_WIDTH, "AT", "FOR", "THREAD", "WHAT");
    int64_t least = least_shown(printer);
    size_t shown = 0;
    for (size_t i = 0; i < findings->scene_count && shown < printer->limit; i++) {
        const struct scene *scene = &findings->scenes[i];
        if (scene->length < least)
            continue;
        shown++;
        word_whereabouts(&printer->text, &scene->where);
        if (scene->holder_thread) {
            buffer_append_text(&printer->text, ", ");
            word_holder(&printer->text, scene->holder_thread, &scene->holder);
        }
        int64_t offset = later(scene->start - findings->trace_start, 0);
        printf("%*s %10s  %-24s %s\n", AMOUNT_WIDTH, offset ? format_time(offset).text : "0",
               format_time(scene->length).text, *scene->thread ? scene->thread : "-",
               take_text(printer));
        print_stack(printer, scene->where.stack);
    }
    if (shown < findings->scene_count)
        printf("... and %s shorter ones; -n 0 shows all\n",
               format_count(findings->scene_count - shown).text);
    if (findings->wall_interval > 0)
        printf("Times are good to about %s, the interval of wall.\n",
               format_time(findings->wall_interval).text);
}

static void print_text(struct printer *printer, bool is_traced) {
    const struct why_findings *findings = printer->findings;
    size_t count =
        is_traced ? findings->answer_count : smaller(findings->answer_count, printer->limit);
    for (size_t i = 0; i < count; i++) {
        fputs(i > 0 ? "\n" : "", stdout);
        print_answer(printer, &findings->answers[i]);
    }
    if (count < findings->answer_count)
        printf("\n... and %s more names; -n 0 shows all\n",
               format_count(findings->answer_count - count).text);
    if (findings->scene_count > 0)
        print_story(printer);
}

/* For programs */

static void print_json_time(const char *key, int64_t time) {
    printf(", \"%s_us\": %" PRId64, key, time / MICROSECOND);
}

static void print_json_whereabouts(struct printer *printer, const struct whereabouts *where) {
    const char *texts[][2] = {{"subject", where->subject},
                              {"method", where->method},
                              {"caller", where->caller},
                              {"call", where->call},
                              {"inner", where->inner}};
    fputs("\"stack\": ", stdout);
    if (load_stack(printer, where->stack))
        stack_text_print_json(&printer->stack);
    print_json_text("activity", activity_name(where->activity));
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (*texts[i][1])
            print_json_text(texts[i][0], texts[i][1]);
    word_whereabouts(&printer->text, where);
    print_json_text("text", take_text(printer));
}

static void print_json_holder(struct printer *printer, const char *thread,
                              const struct whereabouts *holder) {
    if (!thread)
        return;
    fputs(", \"holder\": {\"thread\": ", stdout);
    print_json_string(stdout, thread);
    if (holder->stack) {
        fputs(", ", stdout);
        print_json_whereabouts(printer, holder);
    }
    putchar('}');
}

/* A cause, with the name that it is of. */
struct named_cause {
    const char *name;
    const struct cause *cause;
};

static void print_json_cause(struct printer *printer, struct named_cause named) {
    const struct cause *cause = named.cause;
    putchar('{');
    print_json_whereabouts(printer, &cause->where);
    print_json_text("span", named.name);
    print_json_time("extra", cause->extra);
    print_json_time("margin", cause->margin);
    print_json_time("each", cause->each);
    print_json_time("typical", cause->typical);
    if (cause->queued > 0)
        print_json_time("queued", cause->queued);
    printf(", \"requests\": %" PRIu64 ", \"samples\": %" PRIu64 ", \"traces\": [", cause->requests,
           cause->samples);
    for (size_t i = 0; i < EXAMPLE_TRACES && trace_is_given(cause->traces[i]); i++)
        printf("%s\"%s\"", i > 0 ? ", " : "", format_trace(cause->traces[i]).text);
    putchar(']');
    print_json_holder(printer, cause->holder_thread, &cause->holder);
    putchar('}');
}

static int compare_named_causes(const void *first, const void *second) {
    return compare_lengths(&((const struct named_cause *)first)->cause->extra,
                           &((const struct named_cause *)second)->cause->extra);
}

static void print_json_causes(struct printer *printer, size_t answer_count, bool are_ordinary) {
    struct named_cause *list = NULL;
    size_t count = 0, capacity = 0;
    for (size_t i = 0; i < answer_count; i++) {
        const struct answer *answer = &printer->findings->answers[i];
        size_t first = are_ordinary ? answer->cause_count : 0;
        size_t end = answer->cause_count + (are_ordinary ? answer->ordinary_count : 0);
        printer->has_failed |= !array_reserve(&list, &capacity, count + end + 1, sizeof *list);
        for (size_t at = first; at < end && !printer->has_failed; at++)
            list[count++] = (struct named_cause){answer->name, &answer->causes[at]};
    }
    if (count > 0)
        qsort(list, count, sizeof *list, compare_named_causes);
    putchar('[');
    for (size_t i = 0; i < count; i++) {
        fputs(i > 0 ? ",\n " : "\n ", stdout);
        print_json_cause(printer, list[i]);
    }
    putchar(']');
    free(list);
}

static void print_json_group(const char *key, const struct request_group *group) {
    printf(", \"%s\": {\"count\": %" PRIu64 ", \"samples\": %" PRIu64, key, group->count,
           group->samples);
    print_json_time("mean", group->mean);
    if (group->from > 0 && group->count > 0)
        print_json_time("from", group->from);
    if (group->to < INT64_MAX)
        print_json_time("to", group->to);
    putchar('}');
}

static void print_json_answer(const struct answer *answer) {
    static const char *const verdicts[] = {[VERDICT_EXPLAINED] = "explained",
                                           [VERDICT_ORDINARY] = "ordinary",
                                           [VERDICT_TOO_FEW_SAMPLES] = "too_few_samples",
                                           [VERDICT_UNSEEN] = "unseen",
                                           [VERDICT_NONE_SLOW] = "none_slow"};
    printf("{\"count\": %" PRIu64, answer->count);
    print_json_text("name", answer->name);
    print_json_text("verdict", verdicts[answer->verdict]);
    print_json_group("slow", &answer->slow);
    print_json_group("typical", &answer->typical);
    print_json_time("unseen", answer->unseen);
    print_json_time("scattered", answer->scattered);
    putchar('}');
}

static void print_json_scene(struct printer *printer, const struct scene *scene) {
    putchar('{');
    print_json_whereabouts(printer, &scene->where);
    print_json_text("thread", scene->thread);
    print_json_time("time", scene->start);
    print_json_time("duration", scene->length);
    printf(", \"samples\": %" PRIu64, scene->samples);
    print_json_holder(printer, scene->holder_thread, &scene->holder);
    putchar('}');
}

static void print_json(struct printer *printer, bool is_traced, bool is_partial) {
    const struct why_findings *findings = printer->findings;
    size_t count = smaller(findings->answer_count, printer->limit);
    fputs("{\"causes\": ", stdout);
    print_json_causes(printer, count, false);
    fputs(",\n\"ordinary\": ", stdout);
    print_json_causes(printer, count, true);
    fputs(",\n\"spans\": [", stdout);
    for (size_t i = 0; i < count; i++) {
        fputs(i > 0 ? ",\n " : "\n ", stdout);
        print_json_answer(&findings->answers[i]);
    }
    fputs(is_traced ? "],\n\"story\": [" : "", stdout);
    for (size_t i = 0; i < findings->scene_count; i++) {
        fputs(i > 0 ? ",\n " : "\n ", stdout);
        print_json_scene(printer, &findings->scenes[i]);
    }
    putchar(']');
    if (findings->wall_interval > 0)
        print_json_time("wall_interval", findings->wall_interval);
    printf("%s%s}\n", findings->is_estimate ? ", \"estimated\": true" : "",
           is_partial ? ", \"partial\": true" : "");
}

/* The command */

static bool has_unknown_holder(const struct why_findings *findings) {
    for (size_t i = 0; i < findings->answer_count; i++)
        for (size_t at = 0; at < findings->answers[i].cause_count; at++)
            if (findings->answers[i].causes[at].where.activity == ACTIVITY_LOCK)
                return !findings->has_locks;
    return false;
}

static void report_gaps(const struct why_findings *findings) {
    if (findings->lacks_wall)
        report("%s has no wall-clock samples, so only CPU time, locks and pauses are compared; to "
               "see every wait, record with the option wall, as in dir=profiles,wall,lock",
               findings->wall_interval > 0 ? "some of the input" : "the input");
    if (has_unknown_holder(findings))
        report("to learn what the lock's holder was doing, record with the option lock");
    if (findings->is_coarse)
        report("some detail was given up to save memory; --span or a shorter time keeps it");
}

struct reading_state {
    struct why *why;
    struct metadata metadata; /* for its notices */
};

static bool add_part(void *context, struct part *part, struct error *error) {
    struct reading_state *state = context;
    metadata_merge(&state->metadata, &part->event->metadata);
    return why_add(state->why, part, error);
}

static int print_findings(struct printer *printer, const struct arguments *arguments,
                          enum query_result result) {
    const struct why_findings *findings = printer->findings;
    const char *trace = arguments_value(arguments, "trace");
    if (trace && findings->answer_count + findings->scene_count == 0)
        return report_failure("the input has no sample of trace %s; a request that is shorter than "
                              "the interval may have none",
                              trace);
    if (findings->answer_count + findings->scene_count == 0)
        return report_failure("no request matches; 'sampler spans' lists their names");
    if (arguments_has(arguments, "json"))
        print_json(printer, trace, result == QUERY_PARTIAL);
    else
        print_text(printer, trace);
    fflush(stdout);
    report_gaps(findings);
    if (printer->has_failed)
        return report_failure("out of memory");
    return result == QUERY_WHOLE ? STATUS_SUCCESS : STATUS_FAILURE;
}

static int run_why(const struct arguments *arguments) {
    struct selection selection;
    struct printer printer = {.shows_stacks = arguments_has(arguments, "stacks")};
    bool is_traced = arguments_has(arguments, "trace");
    if (selection_refuse_events(arguments) || selection_parse(arguments, &selection) ||
        parse_limit(arguments, is_traced ? USUAL_SCENES : USUAL_NAMES, &printer.limit))
        return STATUS_USAGE;
    if (is_traced && selection.slower_than > 0)
        return usage_error(arguments, "--trace and --slower-than both say what is slow; give one");
    struct reading_state state = {.why = why_create(&selection)};
    if (!state.why)
        return report_failure("out of memory");
    selection.slower_than = 0;
    selection.trace = (struct trace_id){0};
    selection.needed_by[NEED_SPANS] = "'sampler why'";
    struct query query = {.mode = QUERY_COPY,
                          .selection = &selection,
                          .operands = arguments->operands,
                          .operand_count = arguments->operand_count,
                          .visitor = {.visit = add_part, .context = &state}};
    struct totals totals;
    enum query_result result = query_run(&query, &totals);
    int status = STATUS_FAILURE;
    if (result != QUERY_FAILED) {
        printer.findings = why_conclude(state.why);
        status = printer.findings ? print_findings(&printer, arguments, result)
                                  : report_failure("out of memory");
        report_notices(&state.metadata);
    }
    why_destroy(state.why);
    buffer_free(&printer.text);
    stack_text_free(&printer.stack);
    return status;
}

const struct command why_command = {
    .name = "why",
    .synopsis = "INPUT... [--span GLOB] [--slower-than TIME | --trace ID]",
    .summary = "Tell why slow requests were slow",
    .details = "Compares the slowest requests of each name with its typical ones, and tells\n"
               "where the extra time went. The slow ones are the slowest 1%, or those that\n"
               "--slower-than or --trace names. With --trace it also tells that request's story\n"
               "in order of time.\n\n"
               "Record with dir=DIR,wall,lock, and mark requests with sampler-otel.jar or\n"
               "Sampler.span(). INPUT is any mix of .samples files, window folders and -.\n",
    .examples = "  sampler why /var/log/profiles --last 1h\n"
                "  sampler why /var/log/profiles --span 'GET /cart*' --slower-than 500ms\n"
                "  sampler why /var/log/profiles --trace 4bf92f3577b34da6a3ce929d0e0e4736\n",
    .options =
        (const struct command_option[]){
            {"app", 0, "GLOB",
             "What the application is, such as 'com/acme/*'; by default all Java code but the "
             "JDK's and that of well-known libraries. May be repeated"},
            {"stacks", 0, NULL, "Print a whole stack for each line"},
            {"limit", 'n', "N",
             "Show 5 names, or 40 lines of a story, by default; all with 0 or --json"},
            JSON_OPTION,
            {0}},
    .shared_options = selection_options,
    .refused_options = selection_event_options,
    .run = run_why,
};
