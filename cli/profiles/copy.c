#include "cli/profiles/copy.h"

#include "cli/profiles/query/filter.h"
#include "cli/profiles/requests/census.h"
#include "cli/report.h"
#include "output/atomic_file.h"
#include "output/log_writer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct copying {
    const struct selection *selection;
    struct log_writer *writer;
    const struct sink *sink;
};

/* The ids that the part's own have in the new log; 0 for those that it does not have yet. */
struct copy {
    const struct part *part;
    struct sample_log *log;
    struct profile *stacks;
    uint32_t *nodes, *frames, *threads, *spans;
    uint8_t events[LOG_MOST_EVENTS];
    bool has_failed;
};

static bool copy_events(struct copy *copy, const struct selection *selection) {
    const struct part *part = copy->part;
    const struct metadata *cut = &part->event->metadata;
    struct metadata *shared = profile_metadata(copy->stacks);
    *shared = *profile_metadata(part->stacks);
    for (size_t id = 0; id < part->tables.event_count; id++) {
        const struct part_event *event = &part->events[id];
        if (!event->is_taken)
            continue;
        int added = sample_log_add_event(copy->log, event->metadata.event, event->traits);
        if (added < 0)
            return false;
        copy->events[id] = (uint8_t)added;
        struct metadata *own = sample_log_event_metadata(copy->log, (unsigned)added);
        *own = part->tables.events[id].metadata;
        own->unit = event->metadata.unit;
        own->samples = event->metadata.samples;
        own->dropped = event->metadata.dropped;
        own->incomplete = event->metadata.incomplete;
        own->shortened = event->metadata.shortened;
        cut = event->traits & TRAIT_SNAPSHOT ? cut : &event->metadata;
    }
    shared->start = cut->start;
    shared->end = cut->end;
    shared->duration = cut->duration;
    shared->profiler_cpu = cut->profiler_cpu;
    /* A whole window keeps its identity, so that it still counts only once. Less must not. */
    if (cut->start != part->window.start || cut->end != part->window.end ||
        selection_has_filters(selection) || selection->as_time || selection->spelling.no_native)
        shared->merged = later(shared->merged, 1);
    return true;
}

static void copy_stacks(struct copy *copy) {
    const struct profile *source = copy->part->stacks;
    const struct profile_node *nodes = profile_nodes(source);
    for (size_t i = 0; i < copy->part->row_count; i++)
        copy->nodes[copy->part->rows[i].stack] = copy->nodes[copy->part->rows[i].labels] = true;
    for (uint32_t id = profile_node_count(source) - 1; id > PROFILE_ROOT; id--)
        copy->nodes[nodes[id].parent] |= copy->nodes[id];
    copy->nodes[PROFILE_ROOT] = PROFILE_ROOT;
    for (uint32_t id = PROFILE_OVERFLOW; id < profile_node_count(source); id++) {
        if (!copy->nodes[id])
            continue;
        uint32_t *frame = &copy->frames[nodes[id].frame], parent = copy->nodes[nodes[id].parent];
        if (!*frame)
            *frame = profile_intern_from(copy->stacks, source, nodes[id].frame);
        copy->nodes[id] = profile_child(copy->stacks, parent, *frame);
        copy->has_failed |= copy->nodes[id] == PROFILE_OVERFLOW && id != PROFILE_OVERFLOW;
    }
}

static uint32_t copy_text(struct copy *copy, uint32_t text) {
    const struct profile *source = copy->part->stacks;
    uint32_t id = profile_intern_text(copy->stacks, profile_text(source, text),
                                      profile_text_size(source, text));
    copy->has_failed |= id == PROFILE_NONE;
    return id == PROFILE_NONE ? PROFILE_EMPTY_TEXT : id;
}

static uint32_t copy_thread(struct copy *copy, uint32_t id) {
    if (id && !copy->threads[id]) {
        const struct log_thread *thread = &copy->part->tables.threads[id];
        const char *name = profile_text(copy->part->stacks, thread->name);
        copy_text(copy, thread->name);
        copy->threads[id] =
            sample_log_intern_thread(copy->log, name, strlen(name), thread->id, thread->is_virtual);
        copy->has_failed |= !copy->threads[id];
    }
    return copy->threads[id];
}

static void copy_request(struct copy *copy, struct log_request request) {
    request.name = copy_text(copy, request.name);
    copy->has_failed |= !sample_log_add_request(copy->log, &request);
}

static uint32_t copy_span(struct copy *copy, const struct sample_row *row) {
    if (row->span && !copy->spans[row->span]) {
        copy->spans[row->span] =
            sample_log_intern_span(copy->log, &copy->part->tables.spans[row->span]);
        copy->has_failed |= !copy->spans[row->span];
    }
    return copy->spans[row->span];
}

static void copy_rows(struct copy *copy) {
    for (size_t i = 0; i < copy->part->row_count; i++) {
        struct sample_row row = copy->part->rows[i];
        row.span = copy_span(copy, &row);
        row.stack = copy->nodes[row.stack];
        row.labels = copy->nodes[row.labels];
        row.thread = copy_thread(copy, row.thread);
        row.peer = copy_thread(copy, row.peer);
        row.event = copy->events[row.event];
        sample_log_add(copy->log, &row);
    }
    copy->has_failed |= sample_log_tables(copy->log).thinnings > 0;
}

static bool outlasts(const struct log_request *request, struct time_range range) {
    return time_after(request->start, request->duration) >= range.end;
}

static int compare_requests(const void *first, const void *second) {
    const struct log_request *a = first, *b = second;
    int order = (a->id > b->id) - (a->id < b->id);
    return order ? order : memcmp(&a->trace, &b->trace, sizeof a->trace);
}

static bool ends_outside(const struct log_request *request, struct time_range range) {
    return time_after(request->start, request->duration) < range.start || outlasts(request, range);
}

/* A request that ends outside the range is in no log of the copy, and so goes with its samples. */
static void copy_requests(struct copy *copy, const struct selection *selection) {
    const struct part *part = copy->part;
    for (size_t i = 0; i < part->tables.request_count; i++) {
        const struct log_request *request = &part->tables.requests[i];
        if (!ends_outside(request, part->range) && filter_keeps_request(part, selection, request))
            copy_request(copy, *request);
    }
    size_t count = 0;
    for (uint32_t id = 1; part->requests && id < part->tables.span_count; id++)
        if (copy->spans[id] && part->requests[id].id &&
            ends_outside(&part->requests[id], part->range))
            part->requests[count++] = part->requests[id];
    if (count > 1)
        qsort(part->requests, count, sizeof *part->requests, compare_requests);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || compare_requests(&part->requests[i - 1], &part->requests[i]) != 0)
            copy_request(copy, part->requests[i]);
}

/* Counts of durations have no times, so a cut keeps the census's estimate. From the slowest down,
 * each fraction of a request is carried on to the next bucket. */
static void copy_durations(struct copy *copy, const struct selection *selection) {
    struct census census = {.texts = copy->stacks};
    copy->has_failed |=
        copy->part->tables.duration_count_count > 0 && !census_add(&census, copy->part, selection);
    for (uint32_t name = 0; name < census.name_count; name++) {
        double carried = 0.5;
        for (size_t bucket = census.names[name].bucket_count; bucket-- > 0;) {
            struct bucket_sum sum = census.names[name].buckets[bucket];
            double kept = fmin(floor(carried + sum.count), (double)(INT64_MAX / 2));
            carried += sum.count - kept;
            if (sum.count <= 0 || kept < 1)
                continue;
            double duration =
                fmin(fmax(sum.duration * (kept / sum.count), 0), (double)(INT64_MAX / 2));
            struct log_duration_count count = {name, (uint32_t)bucket, (uint64_t)kept,
                                               (int64_t)duration};
            copy->has_failed |= !sample_log_count_durations(copy->log, &count);
        }
    }
    census_free(&census);
}

static void copy_readings(struct copy *copy) {
    const struct part *part = copy->part;
    for (size_t i = 0; i < part->tables.reading_count; i++) {
        const struct process_reading *reading = &part->tables.readings[i];
        if (reading->time > part->range.start &&
            reading->time < time_after(part->range.end, reading->span))
            copy->has_failed |= !sample_log_add_reading(copy->log, reading);
    }
}

static bool fill_copy(struct copy *copy, const struct selection *selection) {
    const struct part *part = copy->part;
    size_t nodes = profile_node_count(part->stacks), frames = profile_frame_count(part->stacks);
    copy->stacks = sample_log_stacks(copy->log);
    copy->nodes = calloc(nodes + frames + part->tables.thread_count + part->tables.span_count,
                         sizeof(uint32_t));
    if (!copy->nodes || !copy_events(copy, selection))
        return false;
    copy->frames = copy->nodes + nodes;
    copy->threads = copy->frames + frames;
    copy->spans = copy->threads + part->tables.thread_count;
    copy_stacks(copy);
    copy_rows(copy);
    copy_requests(copy, selection);
    copy_durations(copy, selection);
    copy_readings(copy);
    return !copy->has_failed;
}

static bool write_part(void *context, struct part *part, struct error *error) {
    struct copying *copying = context;
    struct copy copy = {part, .log = sample_log_create(part->tables.has_times, part->spelling)};
    bool is_whole = copy.log && fill_copy(&copy, copying->selection);
    if (is_whole)
        log_writer_add(copying->writer, copy.log);
    free(copy.nodes);
    sample_log_destroy(copy.log);
    return is_whole || fail(error, "out of memory");
}

static bool cannot_write(void *context) {
    return ((const struct copying *)context)->sink->failure != 0;
}

enum query_result copy_to_file(struct query query) {
    struct atomic_file file;
    struct error error;
    if (!atomic_file_open(&file, query.output, &error)) {
        report("%s", error.text);
        return QUERY_FAILED;
    }
    enum profile_format format = profile_format_of_path(query.output);
    struct selection selection = *query.selection;
    if (format == FORMAT_JFR)
        selection.needed_by[NEED_TIMES] = "a .jfr file";
    query.selection = &selection;
    struct copying copying = {&selection, log_writer_create(format, "", &file.sink), &file.sink};
    query.mode = QUERY_COPY;
    query.wants_requests = query.selection->times.to.is_given;
    query.visitor = (struct query_visitor){
        .visit = write_part, .has_enough = cannot_write, .context = &copying};
    struct totals totals;
    enum query_result result = copying.writer ? query_run(&query, &totals) : QUERY_WHOLE;
    const char *omission = log_writer_omission(copying.writer);
    if (omission && result != QUERY_FAILED)
        report("%s: %s", query.output, omission);
    log_writer_finish(copying.writer);
    if (result == QUERY_FAILED) {
        atomic_file_discard(&file);
    } else if (!atomic_file_commit(&file, &error)) {
        report("%s", error.text);
        return QUERY_FAILED;
    }
    return result;
}
