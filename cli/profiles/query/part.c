#include "cli/profiles/query/part.h"

#include "output/samples/fold.h"

#include <math.h>
#include <stdlib.h>

struct part *part_create(struct sample_log *log, const char *name, struct spelling asked) {
    struct part *part = malloc(sizeof *part);
    if (!part) {
        sample_log_destroy(log);
        return NULL;
    }
    struct log_tables tables = sample_log_tables(log);
    *part = (struct part){.name = name,
                          .log = log,
                          .tables = tables,
                          .stacks = sample_log_stacks(log),
                          .spelling = {.threads = tables.spelling.threads || asked.threads,
                                       .lines = tables.spelling.lines || asked.lines,
                                       .annotate = tables.spelling.annotate || asked.annotate,
                                       .no_native = tables.spelling.no_native || asked.no_native},
                          .events = calloc(tables.event_count + 1, sizeof *part->events),
                          .window = times_of(profile_metadata(sample_log_stacks(log))),
                          .references = 1};
    bool is_good = part->events != NULL;
    for (unsigned id = 0; is_good && id < tables.event_count; id++) {
        part->events[id].traits = tables.events[id].traits;
        is_good = fold_metadata(log, id, &part->events[id].metadata);
    }
    if (is_good)
        return part;
    part_release(part);
    return NULL;
}

struct part *part_retain(struct part *part) {
    part->references++;
    return part;
}

void part_release(struct part *part) {
    if (!part || --part->references > 0)
        return;
    sample_log_destroy(part->log);
    free(part->rows);
    free(part->events);
    free(part->requests);
    free(part);
}

uint64_t row_share(const struct sample_row *row, struct time_range window,
                   struct time_range range) {
    if (window.end <= window.start)
        return time_range_selects(range, window) ? row->weight : 0;
    /* A sample can be logged a moment late, and must be found by a query that reads its window. */
    int64_t start = earlier(later(row->time, window.start), window.end - 1);
    int64_t end = earlier(time_after(row->time, row->duration), window.end);
    return time_range_share(range, (struct time_range){start, later(end, start + 1)}, row->weight);
}

static void scale_count(int64_t *count, double share) {
    if (share < 1)
        *count = (int64_t)ceil((double)*count * share);
}

/* Counts of samples follow the weight that is left, and those of time follow the time. */
static void cut_metadata(struct part_event *event, struct time_range range, uint64_t whole) {
    struct metadata *metadata = &event->metadata;
    struct time_range window = times_of(metadata), kept = time_range_overlap(window, range);
    if (kept.end <= kept.start)
        return;
    double share = whole > 0 ? (double)event->unfiltered / (double)whole : 1;
    scale_count(&metadata->samples, share);
    scale_count(&metadata->incomplete, share);
    scale_count(&metadata->shortened, share);
    scale_count(&metadata->dropped, share);
    metadata->duration = (int64_t)time_range_share(range, window, (uint64_t)metadata->duration);
    metadata->profiler_cpu =
        (int64_t)time_range_share(range, window, (uint64_t)metadata->profiler_cpu);
    metadata->start = kept.start;
    metadata->end = kept.end;
}

bool part_cut(struct part *part, struct time_range range) {
    const struct log_tables *tables = &part->tables;
    part->range = range;
    if (!(part->rows = calloc(tables->row_count + 1, sizeof *part->rows)))
        return false;
    bool is_cut =
        tables->has_times && (range.start > part->window.start || range.end < part->window.end);
    uint64_t wholes[LOG_MOST_EVENTS] = {0};
    for (size_t i = 0; i < tables->row_count; i++) {
        struct sample_row row = tables->rows[i];
        struct part_event *event = &part->events[row.event];
        if (!event->is_taken)
            continue;
        wholes[row.event] = saturating_add(wholes[row.event], row.weight);
        if (is_cut && !(event->traits & TRAIT_SNAPSHOT))
            row.weight = row_share(&row, part->window, range);
        event->unfiltered = saturating_add(event->unfiltered, row.weight);
        part->rows[part->row_count++] = row;
    }
    for (size_t id = tables->event_count; id-- > 0;) {
        struct part_event *event = &part->events[id];
        if (event->is_taken)
            part->event = event;
        if (event->is_taken && is_cut && !(event->traits & TRAIT_SNAPSHOT))
            cut_metadata(event, range, wholes[id]);
    }
    return true;
}

bool part_convert_to_time(struct part *part, unsigned id) {
    struct part_event *event = &part->events[id];
    if (event->metadata.unit != UNIT_INTERVALS || event->metadata.interval <= 0)
        return true;
    uint64_t factor = (uint64_t)event->metadata.interval;
    event->metadata.unit = UNIT_NANOSECONDS;
    bool fits = !__builtin_mul_overflow(event->unfiltered, factor, &event->unfiltered);
    for (struct sample_row *row = part->rows; row < part->rows + part->row_count; row++)
        if (row->event == id)
            fits &= !__builtin_mul_overflow(row->weight, factor, &row->weight);
    return fits;
}

const struct log_request *part_request(const struct part *part, const struct sample_row *row) {
    return part->requests && part->requests[row->span].id ? &part->requests[row->span] : NULL;
}

const char *part_thread_name(const struct part *part, const struct sample_row *row) {
    return row->thread ? profile_text(part->stacks, part->tables.threads[row->thread].name) : "";
}
