#include "cli/profiles/query/totals.h"

#include "support/clock.h"

#include <math.h>
#include <string.h>

#define TOO_LARGE "the counts add up to more than 64 bits hold"

bool totals_convert_to_time(struct totals *totals, uint64_t *factor, struct error *error) {
    *factor = totals->unit == UNIT_INTERVALS ? (uint64_t)totals->interval : 1;
    if (totals->unit != UNIT_INTERVALS)
        return true;
    if (__builtin_mul_overflow(totals->unfiltered, *factor, &totals->unfiltered))
        return fail(error, TOO_LARGE);
    totals->weight *= *factor;
    totals->variance *= (double)*factor * (double)*factor;
    totals->unit = totals->metadata.unit = UNIT_NANOSECONDS;
    return true;
}

static bool is_time(enum count_unit unit) {
    return unit == UNIT_INTERVALS || unit == UNIT_NANOSECONDS;
}

static enum count_unit unit_of(const struct metadata *metadata) {
    return metadata->unit == UNIT_INTERVALS && metadata->interval <= 0 ? UNIT_UNKNOWN
                                                                       : metadata->unit;
}

/* Settles the common unit, given one more part that states its own. */
static bool agree_on_unit(struct totals *totals, const struct metadata *part, bool wants_time,
                          uint64_t *factor, struct error *error) {
    if (totals->unit == UNIT_UNKNOWN) {
        totals->unit = part->unit;
        totals->interval = part->interval;
    }
    bool is_different = totals->unit != part->unit || totals->interval != part->interval;
    if (is_different && !wants_time &&
        (totals->unit == UNIT_INTERVALS || part->unit == UNIT_INTERVALS))
        totals->has_mixed_intervals = true;
    return !(is_different || wants_time) || totals_convert_to_time(totals, factor, error);
}

static bool check_plain_counts(const struct totals *totals, const struct selection *selection,
                               struct error *error) {
    if (!*totals->plain_name)
        return true;
    if (selection->as_time)
        return fail(error, "it does not say its interval, which --total needs");
    if (totals->has_mixed_intervals)
        return fail(error, "the intervals differ, and %s does not say its own", totals->plain_name);
    /* If the user named the event, counts without metadata are of it. */
    if (totals->unit != UNIT_UNKNOWN && totals->unit != UNIT_INTERVALS && !selection->event)
        return fail(error, "%s does not say what it counts; if it is %s, give --event %s",
                    totals->plain_name, count_unit_name(totals->unit),
                    *totals->event ? totals->event : "cpu");
    return true;
}

/* The count of samples can be missing, or from before a filter, but no sample weighs less than its
 * interval. A snapshot counts only the samples that are new in its window. */
static double count_per_sample(const struct part_event *event) {
    const struct metadata *metadata = &event->metadata;
    bool has_own_unit = metadata->unit == UNIT_NANOSECONDS || metadata->unit == UNIT_BYTES;
    double least = has_own_unit ? fmax(1, (double)metadata->interval) : 1;
    if (metadata->samples <= 0 || event->traits & TRAIT_SNAPSHOT)
        return least;
    return fmax(least, (double)event->unfiltered / (double)metadata->samples);
}

static struct time_range times_of_reading(const struct process_reading *reading) {
    int64_t end = later(reading->time, 1);
    return (struct time_range){end - earlier(later(reading->span, 1), end), end};
}

static void add_share(int64_t *sum, struct time_range range, struct time_range whole,
                      int64_t amount) {
    *sum = time_after(*sum, (int64_t)time_range_share(range, whole, (uint64_t)later(amount, 0)));
}

static void add_sizes(struct process_totals *process, const struct process_reading *reading) {
    process->peak_resident = later(process->peak_resident, reading->resident);
    process->peak_heap = later(process->peak_heap, reading->heap_used);
    if (reading->heap_used >= 0 && reading->time >= process->last_heap_time) {
        process->last_heap = reading->heap_used;
        process->last_heap_time = reading->time;
    }
}

static void add_final_sizes(struct process_totals *process, const struct log_tables *tables) {
    const struct process_reading *last = NULL;
    int64_t heap = 0;
    for (size_t i = 0; i < tables->reading_count; i++) {
        last = &tables->readings[i];
        heap = last->heap_used >= 0 ? last->heap_used : heap;
    }
    if (last && last->resident > 0) {
        process->final_resident = time_after(process->final_resident, last->resident);
        process->final_heap = time_after(process->final_heap, heap);
    }
}

/* A reading cannot be cut, so the samples are counted over the same whole readings. */
static void add_readings(struct process_totals *process, const struct part *part) {
    const struct log_tables *tables = &part->tables;
    const struct metadata *metadata = &part->event->metadata;
    bool is_cpu = strcmp(metadata->event, "cpu") == 0 && is_time(metadata->unit);
    struct time_range asked = time_range_overlap(part->range, part->window), covered = {0};
    for (size_t i = 0; tables->has_times && i < tables->reading_count; i++) {
        const struct process_reading *reading = &tables->readings[i];
        struct time_range whole = times_of_reading(reading);
        if (whole.end <= asked.start || whole.start >= asked.end)
            continue;
        add_sizes(process, reading);
        add_share(&process->throttled, asked, whole, reading->throttled);
        if (is_cpu && reading->cpu_time >= 0) {
            add_share(&process->cpu_time, part->window, whole, reading->cpu_time);
            time_range_widen(&covered, whole);
        }
    }
    uint64_t sampled = 0, unit = metadata->unit == UNIT_INTERVALS ? metadata->interval : 1;
    for (size_t i = 0; covered.end > 0 && i < tables->row_count; i++)
        if (&part->events[tables->rows[i].event] == part->event)
            sampled += unit * row_share(&tables->rows[i], part->window, covered);
    process->sampled_cpu_time = time_after(process->sampled_cpu_time, (int64_t)sampled);
}

static bool add_weights(struct totals *totals, struct part *part, struct error *error) {
    const struct part_event *event = part->event;
    if ((totals->unit == UNIT_NANOSECONDS &&
         !part_convert_to_time(part, (unsigned)(event - part->events))) ||
        __builtin_add_overflow(totals->unfiltered, event->unfiltered, &totals->unfiltered))
        return fail(error, TOO_LARGE);
    totals->variance += (double)event->unfiltered * count_per_sample(event);
    for (size_t i = 0; i < part->row_count; i++)
        totals->weight = saturating_add(totals->weight, part->rows[i].weight);
    return true;
}

bool totals_add(struct totals *totals, struct part *part, const struct selection *selection,
                uint64_t *factor, struct error *error) {
    const struct metadata *metadata = &part->event->metadata;
    enum count_unit unit = unit_of(metadata);
    *factor = 1;
    if (*metadata->event)
        snprintf(totals->event, sizeof totals->event, "%s", metadata->event);
    if (unit == UNIT_UNKNOWN && !*totals->plain_name)
        snprintf(totals->plain_name, sizeof totals->plain_name, "%s", part->name);
    add_readings(&totals->process, part);
    if (part->event->traits & TRAIT_SNAPSHOT)
        add_final_sizes(&totals->process, &part->tables);
    if (!metadata_check_units(&totals->stated, metadata, error) ||
        (unit != UNIT_UNKNOWN &&
         !agree_on_unit(totals, metadata, selection->as_time, factor, error)) ||
        !check_plain_counts(totals, selection, error) || !add_weights(totals, part, error))
        return false;
    if (metadata->unit != UNIT_UNKNOWN || *metadata->other_unit)
        totals->stated = *metadata;
    totals->parts++;
    totals->timed_parts += metadata->start > 0 && metadata->end >= metadata->start;
    totals->is_filtered = selection_has_filters(selection);
    totals->is_snapshot = part->event->traits & TRAIT_SNAPSHOT;
    totals->is_cut |= (metadata->start != part->window.start && metadata->start % SECOND != 0) ||
                      (metadata->end != part->window.end && metadata->end % SECOND != 0);
    metadata_merge(&totals->metadata, metadata);
    totals->metadata.unit = *totals->plain_name ? UNIT_UNKNOWN : totals->unit;
    return true;
}

double totals_count_per_sample(const struct totals *totals) {
    return totals->unfiltered > 0 ? totals->variance / (double)totals->unfiltered : 1;
}
