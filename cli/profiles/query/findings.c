#include "cli/profiles/query/findings.h"

#include "cli/report.h"
#include "output/frame_name.h"
#include "support/units.h"

#include <string.h>

#define HOW_TO_KEEP_SAMPLES                                                                        \
    "a .samples file, which the agent writes with dir=, and run and record with -o NAME.samples"

void occurrence_note(struct occurrence *occurrence, const char *name) {
    if (occurrence->count++ == 0)
        occurrence->first_name = name;
}

static bool refuse(struct findings *findings, enum need need, const char *name, const char *event) {
    if (findings->refused.count == 0) {
        findings->unmet = need;
        snprintf(findings->refused_event, sizeof findings->refused_event, "%s", event);
    }
    occurrence_note(&findings->refused, name);
    return false;
}

bool findings_admit_untimed(struct findings *findings, const struct query *query,
                            const char *name) {
    for (enum need need = NEED_TIMES; need <= NEED_SPANS; need++)
        if (query->selection->needed_by[need])
            return refuse(findings, need, name, "");
    return true;
}

static bool has_threads(const struct part *part) {
    const char *key, *value;
    for (size_t cursor = 0; metadata_next_tag(&part->event->metadata, &cursor, &key, &value);)
        if (strcmp(key, "thread") == 0)
            return true;
    for (uint32_t id = 0; id < profile_frame_count(part->stacks); id++)
        if (strncmp(profile_frame_name(part->stacks, id), "[thread=", strlen("[thread=")) == 0)
            return true;
    return part->tables.thread_count > 1;
}

static bool has_lines(const struct part *part) {
    bool has_java = false;
    for (uint32_t id = 0; id < profile_frame_count(part->stacks); id++) {
        const struct profile_frame *frame = &profile_frames(part->stacks)[id];
        if (frame->line > 0)
            return true;
        has_java |= kind_is_java(frame->kind);
    }
    return !has_java;
}

static bool has_states(const struct part *part) {
    for (size_t i = 0; i < part->row_count; i++)
        if (part->rows[i].state != THREAD_STATE_NONE)
            return true;
    return false;
}

static bool has_waits(const struct metadata *event) {
    return event->unit != UNIT_BYTES && strcmp(event->event, "cpu") != 0;
}

bool findings_admit(struct findings *findings, const struct query *query, const struct part *part) {
    const char *const *needed_by = query->selection->needed_by;
    const struct metadata *event = &part->event->metadata;
    bool has_times = part->tables.has_times;
    bool is_one_event = query->mode == QUERY_SUM || query->selection->event;
    if (!has_times && !findings_admit_untimed(findings, query, part->name))
        return false;
    if (needed_by[NEED_WAITS] && is_one_event && !has_waits(event))
        return refuse(findings, NEED_WAITS, part->name, event->event);
    if (part->row_count == 0)
        return true;
    if (needed_by[NEED_STATES] && is_one_event && !has_states(part))
        return refuse(findings, NEED_STATES, part->name, event->event);
    if (needed_by[NEED_THREADS] && !has_times && !has_threads(part))
        return refuse(findings, NEED_THREADS, part->name, "");
    if (needed_by[NEED_LINES] && !has_times && !has_lines(part))
        return refuse(findings, NEED_LINES, part->name, "");
    return true;
}

static struct unit_text and_more(struct occurrence occurrence) {
    struct unit_text more = {""};
    if (occurrence.count > 1)
        snprintf(more.text, sizeof more.text, " (and %.16s more)",
                 format_count(occurrence.count - 1).text);
    return more;
}

static void report_refusal(const struct findings *findings, const struct query *query,
                           bool is_all) {
    static const char *const lacks[NEED_COUNT][2] = {
        [NEED_TIMES] = {"has sums and no single samples", "give " HOW_TO_KEEP_SAMPLES},
        [NEED_WAITS] = {"has sums and no single waits", "give " HOW_TO_KEEP_SAMPLES},
        [NEED_SPANS] = {"has sums and no requests", "give " HOW_TO_KEEP_SAMPLES},
        [NEED_THREADS] = {"has no threads",
                          "record with the option threads, or give " HOW_TO_KEEP_SAMPLES},
        [NEED_LINES] = {"has no line numbers",
                        "record with the option lines, or give " HOW_TO_KEEP_SAMPLES},
        [NEED_STATES] = {"has no thread states", "record with the option wall, and give -e wall"},
    };
    const char *lack = lacks[findings->unmet][0], *remedy = lacks[findings->unmet][1];
    if (findings->unmet == NEED_WAITS && *findings->refused_event) {
        lack = "has no waits";
        remedy = "record with the option wall or lock, and give -e wall, -e lock or -e pause";
    }
    report("%s%s: %s%s%s %s, which %s needs%s; %s", findings->refused.first_name,
           and_more(findings->refused).text, *findings->refused_event ? "its " : "it",
           findings->refused_event, *findings->refused_event ? " profile" : "", lack,
           query->selection->needed_by[findings->unmet], is_all ? "" : ", so it is left out",
           remedy);
}

void findings_note_other_event(struct findings *findings, const char *event, bool is_detail) {
    char choice[sizeof findings->other_event] = "";
    snprintf(choice, sizeof choice, "%s", strcmp(event, "holder") == 0 ? "lock --holders" : event);
    if (!is_detail || !*findings->other_event)
        memcpy(findings->other_event, choice, sizeof choice);
    findings->must_choose |= !is_detail;
    for (size_t i = 0; i < findings->other_event_count; i++)
        if (strcmp(findings->other_events[i], choice) == 0)
            return;
    if (*choice && findings->other_event_count < COUNT_OF(findings->other_events))
        memcpy(findings->other_events[findings->other_event_count++], choice, sizeof choice);
}

static void report_other_events(const struct findings *findings) {
    struct buffer list = {0};
    for (size_t i = 0, count = findings->other_event_count; i < count; i++)
        buffer_printf(&list, "%s%s",
                      i == 0          ? ""
                      : i + 1 < count ? ", "
                                      : " or ",
                      findings->other_events[i]);
    report("the input has no %s profile; try --event %s",
           *findings->event ? findings->event : findings->default_event,
           list.failed ? findings->other_event : list.data);
    buffer_free(&list);
}

static void report_nothing_selected(const struct findings *findings, const struct query *query) {
    bool has_range = time_request_is_given(&query->selection->times);
    if (findings->refused.count > 0)
        report_refusal(findings, query, true);
    else if (strcmp(findings->event, "holder") == 0 && findings->last_name)
        report("%s: it has no holders of locks, which --holders needs; record with the option "
               "lock into " HOW_TO_KEEP_SAMPLES,
               findings->last_name);
    else if (has_range && findings->covered.end > 0 && !findings->last_name)
        report("no profile lies in that time range; the input covers %s",
               format_period(findings->covered.start, findings->covered.end, false).text);
    else if (*findings->other_event && findings->sample_types.size > 0)
        report("the input has no %s profile; --event can pick %s", findings->event,
               findings->sample_types.data);
    else if (*findings->other_event)
        report_other_events(findings);
    else if (query->selection->is_foreign_event && findings->failures == 0)
        report("the input has no sample type %s; it has only plain counts", findings->event);
    else if (findings->failures == 0)
        report("the input has no profile");
}

static void report_doubts(const struct findings *findings, const struct query *query) {
    if (findings->taken_whole.count > 0)
        report(
            "%s%s has no times of samples, and is taken whole, so this covers %s; to cut "
            "exactly, give " HOW_TO_KEEP_SAMPLES,
            findings->taken_whole.first_name, and_more(findings->taken_whole).text,
            format_period(findings->taken_whole_range.start, findings->taken_whole_range.end, false)
                .text);
    if (findings->summed_snapshots.count > 0)
        report("%s%s is a sum of one process's snapshots, so an object counts once for each; give "
               "the windows that it was made from",
               findings->summed_snapshots.first_name, and_more(findings->summed_snapshots).text);
    if (findings->doubts.joined_waits > 0)
        report("left out %s groups of waits that were joined to save memory, as their lengths are "
               "unknown; a higher memlimit keeps them apart",
               format_count(findings->doubts.joined_waits).text);
    if (findings->doubts.open_requests > 0)
        report("left out %s samples of requests that do not end in the input, or within an hour",
               format_count(findings->doubts.open_requests).text);
    if (!query->selection->event && findings->other_event_name)
        report("left out what is not %s, as in %s; --event chooses the event", findings->event,
               findings->other_event_name);
    if (findings->repeats.count > 0)
        report("counted only once what was given again, as in %s", findings->repeats.first_name);
}

static void report_empty_result(const struct arguments *arguments) {
    bool has_patterns = arguments_has(arguments, "include") || arguments_has(arguments, "require");
    report("no stack passes the filters%s",
           has_patterns ? "; a GLOB matches a whole frame, as in '*Parser*'" : "");
}

enum query_result findings_report(const struct findings *findings, const struct query *query,
                                  const struct totals *totals) {
    const struct selection *selection = query->selection;
    if (totals->parts == 0 &&
        (findings->emptied == 0 || findings->failures > 0 || findings->refused.count > 0 ||
         *findings->other_event || findings->covered.end > 0)) {
        report_nothing_selected(findings, query);
        return QUERY_FAILED;
    }
    if (!selection->event && findings->must_choose &&
        strcmp(findings->event, findings->default_event) != 0) {
        report("the input has %s and %s profiles; choose one with --event", findings->event,
               findings->other_event);
        return QUERY_FAILED;
    }
    if (findings->refused.count > 0)
        report_refusal(findings, query, false);
    if (selection->needed_by[NEED_SPANS] && findings->has_rows && !findings->has_spans) {
        report("%s: it has no requests, which %s needs; mark them with Sampler.span(), or run "
               "with sampler-otel.jar",
               findings->last_name, selection->needed_by[NEED_SPANS]);
        return QUERY_FAILED;
    }
    report_doubts(findings, query);
    if (totals->has_mixed_intervals)
        report("the intervals differ, so the counts are nanoseconds");
    if (findings->has_rows && !findings->has_kept_rows)
        report_empty_result(selection->arguments);
    return findings->failures + findings->refused.count > 0 ? QUERY_PARTIAL : QUERY_WHOLE;
}
