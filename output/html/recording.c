#include "output/html/tables.h"

#include "output/frame_name.h"
#include "output/samples/fold.h"
#include "support/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    USUAL_MOST_ROWS = 3000000,
    LEAST_ROWS = 4096,
    MOST_READINGS = 1 << 16,
};

/* One log on its way in. The arrays give the recording's ids for the log's; 0 if not yet known. */
struct intake {
    struct html_recording *recording;
    const struct html_log *source;
    struct log_tables tables;
    const struct profile *stacks;
    uint32_t *nodes, *frames, *threads, *requests;
    uint8_t events[LOG_MOST_EVENTS];
    uint64_t factors[LOG_MOST_EVENTS];
};

struct html_recording *html_recording_create(const char *event, size_t most_rows) {
    struct html_recording *recording = calloc(1, sizeof *recording);
    if (!recording)
        return NULL;
    snprintf(recording->opening, sizeof recording->opening, "%s", event && *event ? event : "cpu");
    recording->most_rows = most_rows ? smaller(most_rows, USUAL_MOST_ROWS) : USUAL_MOST_ROWS;
    recording->most_readings = MOST_READINGS;
    recording->shared = sample_log_create(true, (struct spelling){0});
    recording->subjects.ids = sample_log_create(true, (struct spelling){0});
    if (recording->shared && recording->subjects.ids)
        return recording;
    html_recording_destroy(recording);
    return NULL;
}

void html_recording_destroy(struct html_recording *recording) {
    if (!recording)
        return;
    for (size_t id = 0; id < recording->event_count; id++)
        free(recording->events[id]);
    sample_log_destroy(recording->shared);
    subjects_free(&recording->subjects);
    free(recording->windows);
    free(recording->readings);
    free(recording->rows);
    free(recording->slots);
    buffer_free(&recording->answers);
    free(recording);
}

size_t html_rows_beside(const struct sample_log *log) {
    size_t limit = sample_log_fold_limit(log), stacks = profile_memory(sample_log_stacks(log));
    /* Joining holds the rows twice, and an index. */
    size_t room = larger(limit, sample_log_writing_memory(log));
    size_t rows = (room - smaller(room, stacks)) / (2 * sizeof(struct page_row) + 16);
    return limit ? larger(rows, LEAST_ROWS) : 0;
}

/* Events */

static uint64_t multiply(uint64_t weight, uint64_t factor) {
    return __builtin_mul_overflow(weight, factor, &weight) ? UINT64_MAX : weight;
}

static void convert_to_time(struct html_recording *recording, size_t id) {
    struct page_event *event = recording->events[id];
    uint64_t factor = (uint64_t)event->stated.interval;
    for (size_t i = 0; i < recording->row_count; i++)
        if (recording->rows[i].event == id)
            recording->rows[i].weight = multiply(recording->rows[i].weight, factor);
    event->weight *= (double)factor;
    event->variance *= (double)factor * (double)factor;
    event->stated.unit = UNIT_NANOSECONDS;
}

/* Settles the event's unit, and gives the factor that brings the log's weights to it. */
static bool agree_on_unit(struct html_recording *recording, size_t id, const struct metadata *part,
                          uint64_t *factor, struct error *error) {
    struct page_event *event = recording->events[id];
    struct metadata *stated = &event->stated;
    bool is_plain =
        part->unit == UNIT_UNKNOWN || (part->unit == UNIT_INTERVALS && part->interval <= 0);
    if (!metadata_check_units(stated, part, error))
        return false;
    event->has_plain_counts |= is_plain;
    if (stated->unit == UNIT_UNKNOWN && (!is_plain || *part->other_unit))
        *stated = *part;
    if (!is_plain && stated->unit == UNIT_INTERVALS &&
        (part->unit != UNIT_INTERVALS || part->interval != stated->interval))
        convert_to_time(recording, id);
    bool is_converted = !is_plain && part->unit != stated->unit;
    *factor = is_converted ? (uint64_t)part->interval : 1;
    if (event->has_plain_counts && stated->unit == UNIT_NANOSECONDS && !strcmp(event->name, "cpu"))
        return fail(error, "the intervals differ, and an input does not say its own");
    return true;
}

static bool add_event(struct intake *intake, size_t own_id, struct error *error) {
    struct html_recording *recording = intake->recording;
    const struct metadata *part = intake->source->events[own_id];
    const char *name = *part->event ? part->event : recording->opening;
    size_t id = 0;
    while (id < recording->event_count && strcmp(recording->events[id]->name, name) != 0)
        id++;
    if (id == LOG_MOST_EVENTS)
        return fail(error, "the inputs hold more than %d events; choose one with --event",
                    LOG_MOST_EVENTS);
    if (id == recording->event_count) {
        if (!(recording->events[id] = calloc(1, sizeof(struct page_event))))
            return fail(error, "out of memory");
        recording->event_count++;
        snprintf(recording->events[id]->name, sizeof recording->events[id]->name, "%s", name);
    }
    struct page_event *event = recording->events[id];
    intake->events[own_id] = (uint8_t)id;
    if (!agree_on_unit(recording, id, part, &intake->factors[own_id], error))
        return false;
    event->traits |= intake->tables.events[own_id].traits;
    metadata_merge(&event->metadata, part);
    event->metadata.unit = event->has_plain_counts ? UNIT_UNKNOWN : event->stated.unit;
    return true;
}

/* No sample weighs less than its interval, whatever a filter has left. */
static void add_noise(struct intake *intake, size_t own_id, double weight) {
    const struct metadata *part = intake->source->events[own_id];
    struct page_event *event = intake->recording->events[intake->events[own_id]];
    double factor = (double)intake->factors[own_id];
    bool has_own_unit = part->unit == UNIT_NANOSECONDS || part->unit == UNIT_BYTES;
    double each = has_own_unit ? (double)later(part->interval, 1) : 1;
    if (part->samples > 0 && weight / (double)part->samples > each)
        each = weight / (double)part->samples;
    event->weight += weight * factor;
    event->variance += weight * each * factor * factor;
    event->has_unknown_health |= weight > 0 && part->samples == 0;
}

/* Stacks and rows */

static uint32_t take_text(struct intake *intake, uint32_t text) {
    uint32_t id = profile_intern_text(sample_log_stacks(intake->recording->shared),
                                      profile_text(intake->stacks, text),
                                      profile_text_size(intake->stacks, text));
    intake->recording->has_failed |= id == PROFILE_NONE;
    return id == PROFILE_NONE ? PROFILE_EMPTY_TEXT : id;
}

static uint32_t take_frame(struct intake *intake, uint32_t id) {
    struct profile_frame frame = profile_frames(intake->stacks)[id];
    bool is_java = kind_is_java(frame.kind);
    return profile_intern_frame(
        sample_log_stacks(intake->recording->shared),
        (struct profile_frame){.name = take_text(intake, frame.name),
                               .line = is_java ? frame.line : 0,
                               .kind = is_java && !intake->source->spelling.annotate ? KIND_JAVA
                                                                                     : frame.kind});
}

static bool is_taken(const struct intake *intake, const struct sample_row *row) {
    return row->weight > 0 && intake->source->events[row->event];
}

static void take_stacks(struct intake *intake) {
    const struct html_log *source = intake->source;
    const struct profile_node *nodes = profile_nodes(intake->stacks);
    uint32_t count = profile_node_count(intake->stacks), *ids = intake->nodes;
    for (size_t i = 0; i < source->row_count; i++)
        if (is_taken(intake, &source->rows[i]))
            ids[source->rows[i].stack] = ids[source->rows[i].labels] = true;
    for (uint32_t id = count - 1; id > PROFILE_ROOT; id--)
        ids[nodes[id].parent] |= ids[id];
    ids[PROFILE_ROOT] = PROFILE_ROOT;
    for (uint32_t id = PROFILE_FIRST_NODE; id < count; id++) {
        if (!ids[id])
            continue;
        uint32_t *frame = &intake->frames[nodes[id].frame];
        if (!*frame)
            *frame = take_frame(intake, nodes[id].frame);
        ids[id] = profile_child(sample_log_stacks(intake->recording->shared), ids[nodes[id].parent],
                                *frame);
        intake->recording->has_failed |= ids[id] == PROFILE_OVERFLOW;
    }
}

static uint32_t take_thread(struct intake *intake, uint32_t id) {
    if (!intake->threads[id])
        intake->threads[id] = steps_thread(intake->recording, intake->source->log, id);
    return intake->threads[id];
}

static uint32_t take_span(struct intake *intake, uint32_t id) {
    const struct log_span *span = &intake->tables.spans[id];
    if (id && !intake->requests[id])
        intake->requests[id] = steps_request(intake->recording, span->trace, span->request);
    return intake->requests[id];
}

static void take_requests(struct intake *intake) {
    struct html_recording *recording = intake->recording;
    for (size_t i = 0; i < intake->tables.request_count && !recording->has_failed; i++) {
        const struct log_request *request = &intake->tables.requests[i];
        uint32_t id = steps_request(recording, request->trace, request->id);
        if (id)
            recording->subjects.requests[id] =
                (struct page_request){later(request->start, 0), later(request->duration, 0),
                                      take_text(intake, request->name)};
    }
}

static void set_times(const struct intake *intake, const struct sample_row *own,
                      struct page_row *row) {
    const struct metadata *covered = intake->source->events[own->event];
    int64_t start = later(covered->start, 0), end = later(covered->end, start);
    if (intake->recording->events[row->event]->traits & TRAIT_SNAPSHOT) {
        row->peer = (uint32_t)intake->recording->window_count - 1;
        row->request = 0;
    } else if (!intake->tables.has_times || end == start) {
        row->time = start;
        row->duration = end - start;
        row->flags |= ROW_UNTIMED;
    } else {
        row->time = earlier(later(own->time, start), end - 1);
        row->duration = later(earlier(time_after(own->time, own->duration), end) - row->time, 0);
        if (own->duration > 0 && own->time > 0 && own->time < row->time)
            row->lead = (uint32_t)earlier((row->time - own->time) / 1000000, UINT32_MAX);
    }
}

static void take_rows(struct intake *intake) {
    struct html_recording *recording = intake->recording;
    const struct html_log *source = intake->source;
    double weights[LOG_MOST_EVENTS] = {0};
    take_requests(intake);
    for (size_t i = 0; i < source->row_count && !recording->has_failed; i++) {
        const struct sample_row *own = &source->rows[i];
        if (!is_taken(intake, own))
            continue;
        if (steps_make_room(recording)) {
            if (recording->has_failed)
                return;
            memset(intake->threads, 0,
                   (intake->tables.thread_count + intake->tables.span_count) * sizeof(uint32_t));
            take_requests(intake);
        }
        struct page_row row = {.weight = multiply(own->weight, intake->factors[own->event]),
                               .stack = intake->nodes[own->stack],
                               .labels = intake->nodes[own->labels],
                               .thread = take_thread(intake, own->thread),
                               .peer = take_thread(intake, own->peer),
                               .request = take_span(intake, own->span),
                               .event = intake->events[own->event],
                               .state = own->state,
                               .flags = own->flags & (ROW_JOINED | ROW_CONTINUES | ROW_PINNED)};
        set_times(intake, own, &row);
        steps_add(recording, row);
        weights[own->event] += (double)own->weight;
    }
    for (size_t id = 0; id < intake->tables.event_count; id++)
        if (source->events[id])
            add_noise(intake, id, weights[id]);
}

/* The window and its measurements */

static bool add_window(struct intake *intake) {
    struct html_recording *recording = intake->recording;
    const struct metadata *whole = profile_metadata(intake->stacks), *covered = NULL;
    struct page_window window = {.has_times = intake->tables.has_times};
    for (size_t id = 0; id < intake->tables.event_count; id++) {
        if (!intake->source->events[id])
            continue;
        window.events |= 1u << intake->events[id];
        if (!covered || !(intake->tables.events[id].traits & TRAIT_SNAPSHOT))
            covered = intake->source->events[id];
    }
    covered = covered ? covered : whole;
    window.start = later(covered->start, 0);
    window.end = later(covered->end, window.start);
    window.process = profile_intern_text(sample_log_stacks(recording->shared), covered->instance,
                                         strlen(covered->instance));
    if (window.process == PROFILE_NONE ||
        !array_reserve(&recording->windows, &recording->window_capacity,
                       recording->window_count + 1, sizeof window))
        return false;
    recording->windows[recording->window_count++] = window;
    if (window.start > 0 && (recording->start == 0 || window.start < recording->start))
        recording->start = window.start;
    recording->end = later(recording->end, window.end);
    return true;
}

static int64_t add_known(int64_t a, int64_t b) {
    return a < 0 || b < 0 ? -1 : time_after(a, b);
}

/* Joins each two readings that follow one another. */
static void halve_readings(struct html_recording *recording) {
    struct process_reading *readings = recording->readings;
    size_t kept = 0;
    for (size_t i = 0; i < recording->reading_count; i++) {
        struct process_reading first = readings[i];
        const struct process_reading *next = &readings[i + 1];
        if (i + 1 < recording->reading_count &&
            llabs(next->time - next->span - first.time) < next->span / 100) {
            first = (struct process_reading){next->time,
                                             next->time - (first.time - first.span),
                                             add_known(first.cpu_time, next->cpu_time),
                                             add_known(first.throttled, next->throttled),
                                             later(first.resident, next->resident),
                                             later(first.heap_used, next->heap_used)};
            i++;
        }
        readings[kept++] = first;
    }
    recording->reading_count = kept;
    recording->most_readings = larger(MOST_READINGS, kept / 2 * 3);
}

static bool take_measurements(struct intake *intake) {
    struct html_recording *recording = intake->recording;
    const struct page_window *window = &recording->windows[recording->window_count - 1];
    for (size_t i = 0; i < intake->tables.reading_count; i++) {
        struct process_reading reading = intake->tables.readings[i];
        if (reading.span <= 0 || reading.time <= later(window->start, reading.span) ||
            reading.time - reading.span >= window->end)
            continue;
        if (recording->reading_count == recording->most_readings)
            halve_readings(recording);
        if (!array_reserve(&recording->readings, &recording->reading_capacity,
                           recording->reading_count + 1, sizeof reading))
            return false;
        recording->readings[recording->reading_count++] = reading;
    }
    /* Counts of durations have no times, so a cut keeps its share of each. */
    const struct metadata *whole = profile_metadata(intake->stacks);
    double length = (double)whole->end - (double)whole->start;
    double share = length > 0 ? (double)(window->end - window->start) / length : 1;
    for (size_t i = 0; i < intake->tables.duration_count_count; i++) {
        struct log_duration_count count = intake->tables.duration_counts[i];
        count.name = take_text(intake, count.name);
        if (share < 1 && count.count > 0) {
            uint64_t mean = (uint64_t)later(count.total_duration, 0) / count.count;
            count.count = smaller((uint64_t)((double)count.count * share + 0.5), count.count);
            count.total_duration = (int64_t)(mean * count.count);
        }
        if (count.count > 0 && !sample_log_count_durations(recording->shared, &count))
            return false;
    }
    return true;
}

bool html_recording_add(struct html_recording *recording, const struct html_log *log,
                        struct error *error) {
    struct intake intake = {recording, log, sample_log_tables(log->log),
                            .stacks = sample_log_stacks(log->log)};
    for (size_t id = 0; id < intake.tables.event_count; id++)
        if (log->events[id] && !add_event(&intake, id, error))
            return false;
    recording->spelling.threads |= log->spelling.threads;
    recording->spelling.lines |= log->spelling.lines;
    recording->spelling.annotate |= log->spelling.annotate;
    recording->spelling.no_native |= log->spelling.no_native;
    size_t nodes = profile_node_count(intake.stacks), frames = profile_frame_count(intake.stacks);
    intake.nodes = calloc(nodes + frames + intake.tables.thread_count + intake.tables.span_count,
                          sizeof(uint32_t));
    recording->has_failed |= !intake.nodes || !add_window(&intake) || !take_measurements(&intake);
    if (intake.nodes && !recording->has_failed) {
        intake.frames = intake.nodes + nodes;
        intake.threads = intake.frames + frames;
        intake.requests = intake.threads + intake.tables.thread_count;
        take_stacks(&intake);
        take_rows(&intake);
    }
    free(intake.nodes);
    return !recording->has_failed || fail(error, "out of memory");
}

bool html_recording_add_whole(struct html_recording *recording, const struct sample_log *log,
                              struct error *error) {
    struct log_tables tables = sample_log_tables(log);
    struct html_log whole = {log, tables.rows, tables.row_count, tables.spelling, {0}};
    struct metadata *events = calloc(tables.event_count + 1, sizeof *events);
    bool is_good = events != NULL;
    for (unsigned id = 0; is_good && id < tables.event_count; id++) {
        is_good = fold_metadata(log, id, &events[id]);
        whole.events[id] = &events[id];
    }
    is_good = is_good ? html_recording_add(recording, &whole, error) : fail(error, "out of memory");
    free(events);
    return is_good;
}
