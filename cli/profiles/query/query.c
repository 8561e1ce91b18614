#include "cli/profiles/query/query.h"

#include "cli/profiles/query/findings.h"
#include "cli/profiles/query/lookahead.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "support/clock.h"
#include "support/units.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

struct run {
    const struct query *query;
    const struct selection *selection;
    struct totals *totals;
    struct findings findings;
    struct time_range range;
    struct input_list list;
    struct lookahead *lookahead; /* NULL if not needed */
    bool has_only_windows;

    struct input *input;          /* the one being read */
    const struct input *complete; /* the last that stood for all forms of its window */
    struct profile *seen;         /* its texts identify the windows counted so far */
    struct part **snapshots;      /* the best so far of each process */
    size_t snapshot_count, snapshot_capacity;
    bool is_stopped; /* by a failure that spoils the whole result */
};

static bool stop(struct run *run) {
    run->is_stopped = true;
    return false;
}

static bool has_time_range(const struct run *run) {
    return time_request_is_given(&run->selection->times);
}

static void show_progress(void *context, uint64_t bytes) {
    const struct run *run = context;
    size_t done = (size_t)(run->input - run->list.inputs);
    if (run->list.count == 1)
        progress_show("Reading: %s", format_size(bytes).text);
    else
        progress_show("Reading file %zu of %zu (%zu%%)", done + 1, run->list.count,
                      done * 100 / run->list.count);
}

/* Choosing events */

static bool takes_one_event(const struct run *run) {
    return run->query->mode == QUERY_SUM || run->selection->event;
}

/* Whether the event is the one being taken, or may yet become it. */
static bool may_want_event(const struct run *run, const char *event) {
    const struct findings *findings = &run->findings;
    if (!*event)
        return !run->selection->is_foreign_event;
    return !takes_one_event(run) || !*findings->event || strcmp(event, findings->event) == 0 ||
           (!run->selection->event && strcmp(event, findings->default_event) == 0);
}

static void leave_out_event(struct run *run, const char *event, unsigned traits) {
    findings_note_other_event(&run->findings, event, traits & TRAIT_DETAIL_ONLY);
}

static void forget_snapshots(struct run *run) {
    while (run->snapshot_count > 0)
        part_release(run->snapshots[--run->snapshot_count]);
}

static bool adopt_event(struct run *run, const char *event, struct error *error) {
    struct findings *findings = &run->findings;
    const struct query_visitor *visitor = &run->query->visitor;
    if (*findings->event && strcmp(event, findings->event) != 0) {
        if (*run->totals->plain_name)
            return fail(error, "the inputs hold several events; choose one with --event");
        if (run->totals->parts + run->snapshot_count > 0)
            report("left out the %s profiles; --event chooses the event", findings->event);
        forget_snapshots(run);
        memset(run->totals, 0, sizeof *run->totals);
        findings->refused.count = 0;
        if (!visitor->scale(visitor->context, 0))
            return fail(error, "out of memory");
    }
    snprintf(findings->event, sizeof findings->event, "%s", event);
    return true;
}

/* NULL if the part has none that is wanted. */
static struct part_event *choose_event(struct run *run, struct part *part) {
    struct part_event *chosen = NULL, *end = part->events + part->tables.event_count;
    for (struct part_event *event = part->events; event < end; event++) {
        const char *name = event->metadata.event;
        if (may_want_event(run, name) &&
            (run->selection->event || !(event->traits & TRAIT_DETAIL_ONLY)) &&
            (!chosen || strcmp(name, run->findings.default_event) == 0))
            chosen = event;
    }
    for (const struct part_event *event = part->events; event < end; event++)
        if (event != chosen)
            leave_out_event(run, event->metadata.event, event->traits);
    if (!chosen && !run->input->folder)
        run->findings.other_event_name = part->name;
    return chosen;
}

/* A holder's row tells again of time that a waiter's row has. */
static bool happens_in_time(const struct part_event *event) {
    return !(event->traits & TRAIT_SNAPSHOT) && strcmp(event->metadata.event, "holder") != 0;
}

/* A copy that is cut would pass off a later snapshot as that of its own end. It takes one only as
 * the last resort that a sum would take too. */
static bool belongs_in_copy(const struct run *run, const struct part_event *event) {
    struct time_range window = times_of(&event->metadata);
    return !(event->traits & TRAIT_SNAPSHOT) || window.start <= run->range.start ||
           time_range_holds((struct time_range){0, run->range.end}, window);
}

/* Choosing logs */

static bool overlaps(const struct run *run, struct time_range window, bool can_be_cut) {
    if (!has_time_range(run) || window.start == 0)
        return true;
    struct time_range common = time_range_overlap(run->range, window);
    return (can_be_cut && common.end > common.start) || time_range_selects(run->range, window);
}

static bool is_repeat(struct run *run, const struct metadata *metadata) {
    if (!*metadata->instance || metadata->start == 0 || metadata->merged > 0)
        return false;
    char identity[128];
    int size = snprintf(identity, sizeof identity, "%s %" PRId64 " %s", metadata->instance,
                        metadata->start, metadata->event);
    uint32_t known = profile_text_count(run->seen);
    uint32_t id = profile_intern_text(run->seen, identity, (size_t)size);
    run->is_stopped |= id == PROFILE_NONE;
    if (id < known && !input_is_journal(run->input))
        occurrence_note(&run->findings.repeats, input_name(run->input));
    return id < known;
}

/* Marks the events to take, and returns one of them, or NULL. */
static const struct part_event *take_events(struct run *run, struct part *part) {
    const struct part_event *chosen = takes_one_event(run) ? choose_event(run, part) : NULL;
    const struct part_event *taken = NULL;
    for (size_t id = 0; id < part->tables.event_count; id++) {
        struct part_event *event = &part->events[id];
        bool is_wanted = takes_one_event(run)             ? chosen && event == chosen
                         : run->query->mode == QUERY_COPY ? belongs_in_copy(run, event)
                                                          : happens_in_time(event);
        bool can_be_cut = part->tables.has_times && !(event->traits & TRAIT_SNAPSHOT);
        event->is_taken = is_wanted && overlaps(run, part->window, can_be_cut) &&
                          !is_repeat(run, &event->metadata);
        taken = event->is_taken ? event : taken;
    }
    return taken;
}

/* Handing parts on */

static bool deliver(struct run *run, struct part *part, struct error *error) {
    const struct query_visitor *visitor = &run->query->visitor;
    uint64_t factor = 1;
    if (run->query->mode != QUERY_SUM)
        run->totals->parts++;
    else if (!totals_add(run->totals, part, run->selection, &factor, error))
        return false;
    if (factor != 1 && !visitor->scale(visitor->context, factor))
        return fail(error, "out of memory");
    for (unsigned id = 0; run->selection->as_time && id < part->tables.event_count; id++)
        if (!part_convert_to_time(part, id))
            return fail(error, "its counts are more than 64 bits hold");
    return visitor->visit(visitor->context, part, error);
}

/* A window's snapshot is taken at its end, so one that ends after the range is a last resort. */
static bool is_better_snapshot(const struct part *part, const struct part *other) {
    struct time_range until = {0, part->range.end};
    bool is_in_range = time_range_holds(until, part->window);
    if (is_in_range != time_range_holds(until, other->window))
        return is_in_range;
    return is_in_range == (part->window.end > other->window.end);
}

static bool deliver_snapshot(struct run *run, size_t at, struct error *error) {
    struct part *part = run->snapshots[at];
    run->snapshots[at] = run->snapshots[--run->snapshot_count];
    bool is_good = deliver(run, part, error);
    part_release(part);
    return is_good;
}

static bool hold_snapshot(struct run *run, struct part *part, struct error *error) {
    const struct query_visitor *visitor = &run->query->visitor;
    const char *instance = part->event->metadata.instance;
    if ((visitor->see_snapshot && !visitor->see_snapshot(visitor->context, part)) ||
        !array_reserve(&run->snapshots, &run->snapshot_capacity, run->snapshot_count + 1,
                       sizeof(struct part *)))
        return fail(error, "out of memory");
    size_t at = 0;
    while (at < run->snapshot_count &&
           strcmp(run->snapshots[at]->event->metadata.instance, instance) != 0)
        at++;
    if (at == run->snapshot_count) {
        run->snapshots[run->snapshot_count++] = part_retain(part);
    } else if (is_better_snapshot(part, run->snapshots[at])) {
        part_release(run->snapshots[at]);
        run->snapshots[at] = part_retain(part);
    }
    bool is_last = run->has_only_windows && run->input->next_start == 0;
    return !is_last || deliver_snapshot(run, at, error);
}

static int64_t horizon_after(const struct run *run, const struct part *part) {
    const struct input *input = run->input, *next = input + 1;
    const struct input *end = run->list.inputs + run->list.count;
    while (next < end && inputs_are_one_window(input, next))
        next++;
    int64_t own = input->is_window      ? INT64_MAX
                  : input->is_unordered ? input->start
                                        : part->window.start;
    return earlier(own, next < end && next->start > 0 ? next->start : INT64_MAX);
}

static void note_part(struct run *run, const struct part *part, bool is_snapshot) {
    struct findings *findings = &run->findings;
    findings->has_spans |= part->tables.span_count > 1 || part->tables.request_count > 0 ||
                           part->tables.duration_count_count > 0;
    for (size_t id = 0; id < part->tables.event_count; id++)
        findings->has_rows |= part->events[id].unfiltered > 0;
    findings->has_kept_rows |= part->row_count > 0;
    if (is_snapshot && *part->event->metadata.instance && part->event->metadata.merged > 1)
        occurrence_note(&findings->summed_snapshots, part->name);
    time_range_widen(&findings->taken_whole_range, times_of(&part->event->metadata));
    if (!part->tables.has_times && !is_snapshot && !time_range_holds(run->range, part->window))
        occurrence_note(&findings->taken_whole, part->name);
}

static bool use_part(struct run *run, struct part *part, struct error *error) {
    if (!part_cut(part, run->range))
        return fail(error, "out of memory");
    if (!findings_admit(&run->findings, run->query, part))
        return true;
    part->horizon = horizon_after(run, part);
    if ((run->lookahead && !lookahead_complete(run->lookahead, run->input, part)) ||
        !filter_rows(part, run->selection, &run->findings.doubts))
        return fail(error, "out of memory");
    bool is_snapshot = part->event->traits & TRAIT_SNAPSHOT;
    note_part(run, part, is_snapshot);
    return is_snapshot && run->query->mode != QUERY_COPY && *part->event->metadata.instance
               ? hold_snapshot(run, part, error)
               : deliver(run, part, error);
}

static bool is_blank(const struct part *part) {
    return part->tables.row_count == 0 && part->window.start == 0 &&
           !*part->events[0].metadata.event;
}

static bool take_part(struct run *run, struct part *part, struct error *error) {
    struct findings *findings = &run->findings;
    if (is_blank(part)) {
        findings->emptied++;
        return true;
    }
    if (input_is_stray_merge(run->input, profile_metadata(part->stacks))) {
        if (findings->last_merge_name != part->name)
            report("left out %s, which is a merge and not a window", part->name);
        findings->last_merge_name = part->name;
        return true;
    }
    if (has_time_range(run) && part->window.start == 0)
        return fail(error,
                    "it does not say when it was recorded, which --from, --to and --last need");
    time_range_widen(&findings->covered, part->window);
    if (run->input->is_window && !input_has_one_event(run->input))
        run->complete = run->input;
    if (!overlaps(run, part->window, part->tables.has_times))
        return true;
    findings->last_name = part->name;
    const struct part_event *taken = take_events(run, part);
    if (run->is_stopped)
        return fail(error, "out of memory");
    if (!taken && !part->tables.has_times && run->selection->needed_by[NEED_TIMES])
        findings_admit_untimed(findings, run->query, part->name);
    if (!taken)
        return true;
    const char *event = takes_one_event(run) ? taken->metadata.event : "";
    return ((!*event || adopt_event(run, event, error)) && use_part(run, part, error)) || stop(run);
}

static bool take_log(void *context, struct sample_log *log, struct error *error) {
    struct run *run = context;
    struct part *part = part_create(log, input_name(run->input), run->selection->spelling);
    bool is_good = part ? take_part(run, part, error) : fail(error, "out of memory");
    part_release(part);
    return is_good;
}

/* Reading */

static bool has_enough(const struct run *run) {
    const struct query_visitor *visitor = &run->query->visitor;
    return visitor->has_enough && visitor->has_enough(visitor->context);
}

/* An unwanted log need not be unpacked. */
static bool wants_log(void *context, const struct metadata *header) {
    struct run *run = context;
    const struct input *input = run->input;
    if (has_enough(run) || !input_can_skip(input, header))
        return !has_enough(run);
    time_range_widen(&run->findings.covered, times_of(header));
    if (!input_has_one_event(input))
        return overlaps(run, times_of(header), true);
    return overlaps(run, times_of(header), false) &&
           findings_admit_untimed(&run->findings, run->query, input_name(input));
}

static bool may_want_name(struct run *run, const struct input *input) {
    if (!input->is_window)
        return true;
    const char *event = input->window.id.event;
    bool is_lesser_form = input_has_one_event(input) || input_is_journal(input);
    if (is_lesser_form && run->complete && inputs_are_one_window(input, run->complete))
        return false;
    /* A collapsed file of any event shows that a window is there, and has no `pause`. */
    if (*event && !may_want_event(run, event) && !run->selection->needed_by[NEED_TIMES]) {
        leave_out_event(run, event, 0);
        if (!input->folder)
            run->findings.other_event_name = input_name(input);
        return false;
    }
    time_range_widen(&run->findings.covered, (struct time_range){input->start, input->start});
    /* A name's time is cut to the second. */
    return input->start < run->range.end &&
           (input->next_start == 0 || input->next_start > run->range.start - SECOND);
}

static struct reading reading_of(struct run *run) {
    return (struct reading){.event = run->selection->event,
                            .side = run->query->side,
                            .take_log = take_log,
                            .wants = wants_log,
                            .progress = show_progress,
                            .offered_events = &run->findings.sample_types,
                            .context = run};
}

static void read_input(struct run *run) {
    struct error error;
    if (!may_want_name(run, run->input) ||
        input_read(&run->list, run->input, reading_of(run), &error))
        return;
    report("%s", error.text);
    run->findings.failures++;
    run->is_stopped |= error_is_out_of_memory(&error);
    if (!run->is_stopped && run->complete != run->input &&
        input_read_sums(run->input, reading_of(run)))
        report("read that window's collapsed files in its place");
    if (is_same_file(run->input->path, run->query->output)) {
        report("%s is left as it was", run->input->path);
        stop(run);
    }
}

static void read_inputs(struct run *run) {
    for (size_t i = 0; i < run->list.count && !run->is_stopped && !has_enough(run); i++) {
        run->input = &run->list.inputs[i];
        read_input(run);
        input_keep(&run->list, run->input, NULL);
    }
    for (struct error error; run->snapshot_count > 0 && !run->is_stopped;) {
        const char *name = run->snapshots[0]->name;
        if (!deliver_snapshot(run, 0, &error))
            run->is_stopped = report_failure("%s: %s", name, error.text);
    }
}

/* Planning */

static bool survey_header(void *context, const struct metadata *header) {
    struct run *run = context;
    time_range_widen(&run->findings.covered, times_of(header));
    return !input_can_skip(run->input, header);
}

static bool survey_log(void *context, struct sample_log *log, struct error *error) {
    (void)error;
    survey_header(context, profile_metadata(sample_log_stacks(log)));
    sample_log_destroy(log);
    return true;
}

/* Finds the time that the inputs cover. What fails here is reported when it is read in earnest. */
static void survey(struct run *run) {
    struct reading reading = reading_of(run);
    reading.take_log = survey_log;
    reading.wants = survey_header;
    struct time_range *covered = &run->findings.covered;
    for (size_t i = run->list.count; i-- > 0;) {
        struct input *input = run->input = &run->list.inputs[i];
        if (input->is_window && input->start < covered->start)
            time_range_widen(covered, (struct time_range){input->start, input->start});
        else if (input_can_be_reread(input))
            input_read(&run->list, input, reading, &(struct error){""});
    }
}

static void list_inputs(struct run *run) {
    const struct query *query = run->query;
    struct findings *findings = &run->findings;
    struct error error;
    for (int i = 0; i < query->operand_count && !run->is_stopped; i++)
        if (!input_list_add(&run->list, query->operands[i], query->output, &error)) {
            report("%s", error.text);
            findings->failures++;
            run->is_stopped = error_is_out_of_memory(&error);
        }
    const char *const *needed_by = run->selection->needed_by;
    findings->default_event = needed_by[NEED_STATES] || needed_by[NEED_WAITS] ? "wall" : "cpu";
    const char *event = run->selection->event;
    run->has_only_windows = true;
    for (const struct input *input = run->list.inputs; input < run->list.inputs + run->list.count;
         input++) {
        run->has_only_windows &= input->is_window;
        if (!event && input->is_window &&
            strcmp(input->window.id.event, findings->default_event) == 0)
            event = findings->default_event;
    }
    snprintf(findings->event, sizeof findings->event, "%s", event ? event : "");
}

static bool plan(struct run *run, struct error *error) {
    const struct selection *selection = run->selection;
    enum query_mode mode = run->query->mode;
    if (time_request_needs_data(&selection->times))
        survey(run);
    if (!time_request_resolve(&selection->times, run->findings.covered, &run->range, error))
        return false;
    struct lookahead_aims aims = {.longer_than = selection->longer_than,
                                  .joins_waits = mode == QUERY_LIST,
                                  .finds_requests = run->query->wants_requests ||
                                                    selection->needed_by[NEED_SPANS],
                                  .range = run->range,
                                  .event = selection->event};
    if ((aims.longer_than > 0 || aims.joins_waits || aims.finds_requests) &&
        !(run->lookahead = lookahead_create(aims, &run->list, error)))
        return false;
    return (input_list_order(&run->list) && (run->seen = profile_create())) ||
           fail(error, "out of memory");
}

/* Each log needs about what the last one freed. Given back to the kernel in between, that memory
 * would cost a fifth of a query's time in page faults. */
static void keep_freed_memory(void) {
#ifdef M_TRIM_THRESHOLD
#pragma weak mallopt /* the same program runs on musl, which lacks it */
    if (!mallopt)
        return;
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 16 << 20);
#endif
}

enum query_result query_run(const struct query *query, struct totals *totals) {
    struct run run = {.query = query, .selection = query->selection, .totals = totals};
    struct error error;
    memset(totals, 0, sizeof *totals);
    keep_freed_memory();
    list_inputs(&run);
    if (!run.is_stopped && !plan(&run, &error))
        run.is_stopped = report_failure("%s", error.text);
    read_inputs(&run);
    progress_clear();
    if (query->visitor.finish)
        query->visitor.finish(query->visitor.context);
    enum query_result result =
        run.is_stopped ? QUERY_FAILED : findings_report(&run.findings, query, totals);
    totals->is_partial = result == QUERY_PARTIAL;
    forget_snapshots(&run);
    free(run.snapshots);
    buffer_free(&run.findings.sample_types);
    lookahead_destroy(run.lookahead);
    input_list_free(&run.list);
    profile_destroy(run.seen);
    return result;
}
