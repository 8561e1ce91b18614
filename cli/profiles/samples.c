/* `samples`: lists rows one by one, in order of time. The windows of several processes overlap, so
 * parts wait in a queue, each sorted, until the query says that nothing earlier can follow. */
#include "cli/json.h"
#include "cli/profiles/present.h"
#include "cli/profiles/stack_text.h"
#include "cli/report.h"
#include "output/samples/fold.h"
#include "support/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A sample can be logged in the window after its own, and a wait can be seen only there. */
#define LATENESS (10 * SECOND)

struct queued_part {
    struct part *part;
    size_t next; /* row */
    struct profile *spelled;
    struct speller *speller;
};

struct listing {
    size_t limit;
    bool is_json;
    bool shows_stacks;

    struct queued_part *queue;
    size_t count, capacity;
    int64_t first_end; /* of the first part: until then, one may come with waits from long ago */
    size_t listed;
    struct stack_text stack;
    bool has_failed;
};

static void print_json_thread(const char *key, const struct part *part, uint32_t id) {
    const struct log_thread *thread = &part->tables.threads[id];
    print_json_text(key, profile_text(part->stacks, thread->name));
    if (thread->id)
        printf(", \"%s_id\": %" PRIu64, key, thread->id);
}

static void print_json_request(const struct part *part, const struct sample_row *row) {
    const struct log_span *span = &part->tables.spans[row->span];
    printf(", \"trace_id\": \"%016" PRIx64 "%016" PRIx64 "\", \"span_id\": \"%016" PRIx64 "\"",
           span->trace.high, span->trace.low, span->id);
    const struct log_request *request = part_request(part, row);
    if (request) {
        print_json_text("request", profile_text(part->stacks, request->name));
        printf(", \"request_us\": %" PRId64, request->duration / MICROSECOND);
    }
}

static void print_json(const struct listing *listing, const struct part *part,
                       const struct sample_row *row) {
    const struct metadata *event = &part->events[row->event].metadata;
    printf("{\"time_us\": %" PRId64, row->time / MICROSECOND);
    print_json_text("event", event->event);
    print_json_thread("thread", part, row->thread);
    printf(", \"value\": %" PRIu64, row->weight);
    print_json_text("unit", unit_name(event));
    if (row->duration > 0)
        printf(", \"duration_us\": %" PRId64, row->duration / MICROSECOND);
    if (row->state)
        print_json_text("state", thread_state_name(row->state));
    if (row->peer)
        print_json_thread(strcmp(event->event, "holder") == 0 ? "waiter" : "holder", part,
                          row->peer);
    if (row->span)
        print_json_request(part, row);
    if (event->pid)
        printf(", \"pid\": %" PRId64, event->pid);
    printf("%s%s%s%s%s, \"stack\": ",
           part->tables.threads[row->thread].is_virtual ? ", \"virtual\": true" : "",
           row->flags & ROW_PINNED ? ", \"pinned\": true" : "",
           row->flags & ROW_JOINED ? ", \"joined\": true" : "",
           row->flags & ROW_RESUMED ? ", \"resumed\": true" : "",
           row->flags & ROW_CONTINUES ? ", \"continues\": true" : "");
    stack_text_print_json(&listing->stack);
    puts("}");
}

/* How long a wait lasted, and otherwise what the row stands for. */
static struct unit_text amount_of(const struct metadata *event, const struct sample_row *row) {
    uint64_t time;
    if (row->duration > 0 && !(row->flags & ROW_JOINED) && event->unit != UNIT_BYTES)
        return format_time(row->duration);
    if (event->unit == UNIT_INTERVALS &&
        !__builtin_mul_overflow(row->weight, (uint64_t)event->interval, &time))
        return format_amount(time, UNIT_NANOSECONDS, false);
    return format_amount(row->weight, event->unit, false);
}

static void print_text(const struct listing *listing, const struct part *part,
                       const struct sample_row *row) {
    if (listing->listed == 0)
        printf("%-23s  %-6s %10s   %-24s %s\n", "TIME", "EVENT", "AMOUNT", "THREAD",
               "STACK, FROM THE LEAF");
    const struct metadata *event = &part->events[row->event].metadata;
    /* As a text of the log, a name from a file is safe for a terminal. */
    uint32_t name =
        profile_intern_text(sample_log_stacks(part->log), event->event, strlen(event->event));
    name = name == PROFILE_NONE ? PROFILE_EMPTY_TEXT : name;
    const char *thread = part_thread_name(part, row);
    printf("%s  %-6s %10s%c  %-24s ", format_moment(row->time).text,
           profile_text(part->stacks, name), amount_of(event, row).text,
           row->flags & ROW_CONTINUES ? '+'
           : row->flags & ROW_JOINED  ? '*'
                                      : ' ',
           *thread ? thread : "-");
    if (!listing->shows_stacks)
        stack_text_print_brief(&listing->stack);
    if (row->peer)
        printf("  (%s %s)", strcmp(event->event, "holder") == 0 ? "holds up" : "held by",
               profile_text(part->stacks, part->tables.threads[row->peer].name));
    const struct log_request *request = part_request(part, row);
    if (request)
        printf("  (%s, trace %016" PRIx64 "%016" PRIx64 ")",
               profile_text(part->stacks, request->name), request->trace.high, request->trace.low);
    putchar('\n');
    if (listing->shows_stacks)
        stack_text_print_whole(&listing->stack);
}

static bool list_next_row(struct listing *listing, struct queued_part *queued) {
    const struct part *part = queued->part;
    const struct sample_row *row = &part->rows[queued->next++];
    if (!queued->speller && (queued->spelled = profile_create()))
        queued->speller = speller_create(part->log, part->spelling, queued->spelled);
    if (!queued->speller ||
        !stack_text_load(&listing->stack, queued->spelled, speller_place(queued->speller, row)) ||
        speller_has_failed(queued->speller))
        return false;
    (listing->is_json ? print_json : print_text)(listing, part, row);
    listing->listed++;
    return true;
}

static void dequeue(struct listing *listing, struct queued_part *queued) {
    speller_destroy(queued->speller);
    profile_destroy(queued->spelled);
    part_release(queued->part);
    *queued = listing->queue[--listing->count];
}

static int64_t next_time(const struct queued_part *queued) {
    return queued->part->rows[queued->next].time;
}

static bool has_enough(void *context) {
    const struct listing *listing = context;
    return listing->listed >= listing->limit || listing->has_failed || ferror(stdout);
}

static void list_until(struct listing *listing, int64_t time) {
    while (listing->count > 0 && !has_enough(listing)) {
        struct queued_part *first = listing->queue;
        for (size_t i = 1; i < listing->count; i++)
            if (next_time(&listing->queue[i]) < next_time(first))
                first = &listing->queue[i];
        if (next_time(first) > time)
            return;
        listing->has_failed = !list_next_row(listing, first);
        if (first->next == first->part->row_count)
            dequeue(listing, first);
    }
}

static int compare_rows(const void *first, const void *second) {
    const struct sample_row *a = first, *b = second;
    int order = (a->time > b->time) - (a->time < b->time);
    return order ? order
                 : 2 * (a->event - b->event) + (a->thread > b->thread) - (a->thread < b->thread);
}

/* The rest of a very long wait is listed at its window's start, which keeps the order. */
static void place_resumed_waits(struct part *part) {
    for (struct sample_row *row = part->rows; row < part->rows + part->row_count; row++)
        if (row->flags & ROW_RESUMED && row->time < part->window.start) {
            row->duration = later(time_after(row->time, row->duration), part->window.start) -
                            part->window.start;
            row->time = part->window.start;
        }
}

static bool enqueue(void *context, struct part *part, struct error *error) {
    struct listing *listing = context;
    if (!array_reserve(&listing->queue, &listing->capacity, listing->count + 1,
                       sizeof *listing->queue))
        return fail(error, "out of memory");
    place_resumed_waits(part);
    qsort(part->rows, part->row_count, sizeof *part->rows, compare_rows);
    if (part->row_count > 0)
        listing->queue[listing->count++] = (struct queued_part){.part = part_retain(part)};
    if (listing->first_end == 0)
        listing->first_end = part->window.end;
    /* A snapshot's rows are as old as its objects. */
    if (part->horizon >= listing->first_end && !(part->event->traits & TRAIT_SNAPSHOT))
        list_until(listing, part->horizon - LATENESS);
    return true;
}

static void finish(void *context) {
    struct listing *listing = context;
    list_until(listing, INT64_MAX);
    while (listing->count > 0)
        dequeue(listing, listing->queue);
}

static int run_samples(const struct arguments *arguments) {
    struct selection selection;
    struct listing listing = {.is_json = arguments_has(arguments, "json"),
                              .shows_stacks = arguments_has(arguments, "stacks")};
    if (selection_parse(arguments, &selection) || parse_limit(arguments, 0, &listing.limit))
        return STATUS_USAGE;
    selection.needed_by[NEED_TIMES] = "'sampler samples'";
    struct query query = {
        .mode = QUERY_LIST,
        .selection = &selection,
        .operands = arguments->operands,
        .operand_count = arguments->operand_count,
        .wants_requests = true,
        .visitor = {
            .visit = enqueue, .has_enough = has_enough, .finish = finish, .context = &listing}};
    struct totals totals;
    enum query_result result = query_run(&query, &totals);
    free(listing.queue);
    stack_text_free(&listing.stack);
    if (listing.has_failed && result != QUERY_FAILED)
        return report_failure("out of memory");
    if (listing.listed == 0 && result != QUERY_FAILED && !listing.is_json)
        puts("There are no samples.");
    return result == QUERY_WHOLE ? STATUS_SUCCESS : STATUS_FAILURE;
}

const struct command samples_command = {
    .name = "samples",
    .synopsis = "INPUT...",
    .summary = "List samples, waits and pauses one by one",
    .details = "Lists samples, waits and pauses in order of time: of all events, unless --event\n"
               "names one. A wait is listed once, at its start, with its whole length; + marks\n"
               "one that was still going on, and * the sum of samples that were thinned.\n\n"
               "INPUT is any mix of .samples files, journals, window folders and -.\n",
    .examples =
        "  sampler samples /var/log/profiles -e pause --longer-than 100ms\n"
        "  sampler samples /var/log/profiles --thread 'http-*' --from 14:02:30 --to 14:02:31\n"
        "  sampler samples app.samples -e lock --json | jq .duration_us\n",
    .options = (const struct command_option[]){{"stacks", 0, NULL, "Print each stack whole"},
                                               {"limit", 'n', "N", "Stop after N"},
                                               {"json", 0, NULL, "Print a line of JSON for each"},
                                               {0}},
    .shared_options = selection_options,
    .run = run_samples,
};
