#include "cli/profiles/requests/steps.h"

#include "cli/profiles/requests/census.h"

#include <stdlib.h>
#include <string.h>

/* Stored times can be rounded down by so much. */
#define ROUNDING MILLISECOND
/* Keeps sums of times from a damaged file within 64 bits. */
#define LONGEST (INT64_C(1) << 52)
#define LATEST (INT64_MAX - 16 * LONGEST)

/* While steps overlap, those of the highest rank share the time. */
enum rank {
    RANK_JOIN, /* it waits for the request's other threads */
    RANK_WAIT, /* it may do so */
    RANK_WORK,
    RANK_PAUSE,
    RANK_COUNT
};

struct row_index {
    struct timed_row *rows; /* by key, and then by time */
    size_t count;
};

struct request_row {
    struct trace_id trace;
    uint64_t id;
    const struct log_request *request; /* NULL if its end is not in the input */
    const struct sample_row *row;      /* a pause's stands for a request that may have no other */
};

struct edge {
    int64_t time;
    struct step *step;
    bool is_end;
};

struct step_reader {
    const struct part *part;
    const struct sites *sites;
    int wall, cpu, lock; /* events; -1 for none */
    struct row_index pauses, locks, holders;
    struct request_row *rows;
    size_t row_count, next;
    struct step *steps;
    size_t step_count, step_capacity;
    struct edge *edges;
    size_t edge_capacity;
    bool has_failed;
};

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int64_t bounded(int64_t value, int64_t most) {
    return earlier(later(value, 0), most);
}

static struct time_range extent_of(const struct sample_row *row) {
    int64_t start = bounded(row->time, LATEST);
    return (struct time_range){start, start + bounded(row->duration, LONGEST)};
}

/* Indexes of the rows that explain others */

static int compare_timed_rows(const void *first, const void *second) {
    const struct timed_row *a = first, *b = second;
    return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->start, b->start);
}

static uint32_t no_key(const struct sample_row *row) {
    (void)row;
    return 0;
}

static uint32_t own_thread(const struct sample_row *row) {
    return row->thread;
}

static uint32_t peer_thread(const struct sample_row *row) {
    return row->peer;
}

/* Takes the log's rows and not the part's, as these need not belong to a request. */
static bool build_index(struct row_index *index, const struct part *part, const char *name,
                        uint32_t (*key_of)(const struct sample_row *)) {
    int event = sample_log_find_event(part->log, name);
    size_t capacity = 0;
    for (size_t i = 0; event >= 0 && i < part->tables.row_count; i++) {
        const struct sample_row *row = &part->tables.rows[i];
        if (row->event != event || row->flags & ROW_JOINED)
            continue;
        if (!array_reserve(&index->rows, &capacity, index->count + 1, sizeof *index->rows))
            return false;
        struct time_range extent = extent_of(row);
        index->rows[index->count++] =
            (struct timed_row){key_of(row), extent.start, extent.end, row};
    }
    if (index->count > 0)
        qsort(index->rows, index->count, sizeof *index->rows, compare_timed_rows);
    return true;
}

static size_t find_overlaps(const struct row_index *index, uint32_t key, struct time_range range,
                            const struct timed_row **first) {
    size_t low = 0, high = index->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct timed_row *row = &index->rows[middle];
        if (row->key < key || (row->key == key && row->end < range.start))
            low = middle + 1;
        else
            high = middle;
    }
    while (high < index->count && index->rows[high].key == key &&
           index->rows[high].start <= range.end)
        high++;
    *first = high > low ? &index->rows[low] : NULL;
    return high - low;
}

/* The one that overlaps most, or NULL. */
static const struct sample_row *find_best(const struct row_index *index, uint32_t key,
                                          struct time_range range) {
    const struct timed_row *rows;
    const struct sample_row *best = NULL;
    int64_t most = INT64_MIN;
    for (size_t i = 0, count = find_overlaps(index, key, range, &rows); i < count; i++) {
        int64_t overlap = earlier(rows[i].end, range.end) - later(rows[i].start, range.start);
        if (overlap > most) {
            most = overlap;
            best = rows[i].row;
        }
    }
    return best;
}

size_t step_reader_holders(const struct step_reader *reader, const struct sample_row *lock,
                           const struct timed_row **first) {
    return find_overlaps(&reader->holders, lock->thread, extent_of(lock), first);
}

/* From rows to steps */

static int64_t interval_of(const struct step_reader *reader, int event) {
    return event < 0 || event == reader->lock
               ? 0
               : bounded(reader->part->events[event].metadata.interval, LONGEST);
}

int64_t step_reader_interval(const struct step_reader *reader) {
    return interval_of(reader, reader->wall);
}

static int64_t length_of(const struct step_reader *reader, const struct sample_row *row) {
    const struct metadata *event = &reader->part->events[row->event].metadata;
    double unit = event->unit == UNIT_INTERVALS ? (double)later(event->interval, 0) : 1;
    double length = (double)row->weight * unit;
    return length < (double)LONGEST ? (int64_t)length : LONGEST;
}

/* A pause's cause, or a lock's class. */
static uint32_t leaf_name(const struct part *part, const struct sample_row *row) {
    return row && row->stack != PROFILE_ROOT
               ? profile_frames(part->stacks)[profile_nodes(part->stacks)[row->stack].frame].name
               : 0;
}

static void add_step(struct step_reader *reader, struct step step, int64_t start, int64_t end) {
    if (end <= start || reader->has_failed)
        return;
    reader->has_failed = !array_reserve(&reader->steps, &reader->step_capacity,
                                        reader->step_count + 1, sizeof *reader->steps);
    step.start = start;
    step.length = end - start;
    if (!reader->has_failed)
        reader->steps[reader->step_count++] = step;
}

static struct step as_pause(const struct step_reader *reader, struct step step,
                            const struct sample_row *pause) {
    step.activity = ACTIVITY_PAUSE;
    step.subject = leaf_name(reader->part, pause);
    step.lock = NULL;
    return step;
}

/* A sleep or a read goes on through a pause. A platform thread shows as paused once that ends; a
 * virtual one stays as it is until the pause does. Any other wait needs a thread that is held. */
static bool is_held_up(const struct step_reader *reader, const struct step *step,
                       int64_t time_after_pause) {
    if (step->activity != ACTIVITY_SLEEP && step->activity != ACTIVITY_IO)
        return true;
    return reader->part->tables.threads[step->row->thread].is_virtual &&
           time_after_pause < step->interval * 3 / 2;
}

/* `seen` is when the row's samples were taken: a moment, if there was only one. */
static void add_around_pauses(struct step_reader *reader, struct step step,
                              struct time_range extent, struct time_range seen) {
    if (step.activity == ACTIVITY_PAUSE || seen.end - seen.start <= ROUNDING) {
        const struct sample_row *pause = find_best(&reader->pauses, 0, seen);
        if (!pause && step.activity == ACTIVITY_PAUSE)
            pause = find_best(&reader->pauses, 0, extent);
        bool is_paused = pause && is_held_up(reader, &step, 0);
        add_step(reader, is_paused ? as_pause(reader, step, pause) : step, extent.start,
                 extent.end);
        return;
    }
    const struct timed_row *pauses;
    for (size_t i = 0, count = find_overlaps(&reader->pauses, 0, extent, &pauses); i < count; i++) {
        if (!is_held_up(reader, &step, extent.end - pauses[i].end))
            continue;
        struct time_range held =
            time_range_overlap(extent, (struct time_range){pauses[i].start, pauses[i].end});
        add_step(reader, step, extent.start, held.start);
        add_step(reader, as_pause(reader, step, pauses[i].row), held.start, held.end);
        extent.start = later(extent.start, held.end);
    }
    add_step(reader, step, extent.start, extent.end);
}

static struct step describe_row(const struct step_reader *reader, const struct sample_row *row,
                                struct time_range seen) {
    struct step step = {.row = row,
                        .activity = sites_activity(reader->sites, row),
                        .interval = interval_of(reader, row->event)};
    if (row->event == reader->lock)
        step.lock = row;
    else if (step.activity == ACTIVITY_LOCK || step.activity == ACTIVITY_WAIT)
        step.lock = find_best(&reader->locks, row->thread, seen);
    if (step.lock) {
        step.activity = ACTIVITY_LOCK;
        step.subject = leaf_name(reader->part, step.lock);
    } else if (step.activity == ACTIVITY_POOL) {
        step.subject = sites_pool(reader->sites, row);
    }
    return step;
}

/* A sample stands for a whole interval even in a shorter request, which is what keeps the means
 * sound. But work that bears the request's context and goes on after it is not the request's. */
static struct time_range within_request(const struct log_request *request, struct time_range extent,
                                        int64_t first_seen, int64_t interval) {
    int64_t start = bounded(request->start, LATEST);
    int64_t end = start + bounded(request->duration, LONGEST);
    if (first_seen > end + ROUNDING)
        return (struct time_range){0};
    if (extent.start < start - interval * 3 / 2)
        extent.start = start - interval / 2;
    if (extent.end > end + interval * 3 / 2)
        extent.end = end + interval / 2;
    return extent;
}

static void add_row(struct step_reader *reader, const struct sample_row *row,
                    const struct log_request *request) {
    const struct part *part = reader->part;
    int64_t length = length_of(reader, row), interval = interval_of(reader, row->event);
    int64_t time = extent_of(row).start;
    int64_t start = row->duration > 0
                        ? bounded(later(time, later(part->window.start, part->range.start)), LATEST)
                        : time + interval / 2 - length;
    struct time_range extent = {start, start + length};
    if (request && !(row->flags & ROW_JOINED))
        extent = within_request(request, extent, row->duration > 0 ? time + interval / 2 : time,
                                interval);
    bool is_moment = row->duration <= 0 && (length <= interval || row->flags & ROW_JOINED);
    struct time_range seen = is_moment ? (struct time_range){time, time + ROUNDING} : extent;
    struct step step = describe_row(reader, row, seen);
    if (row->event == reader->wall)
        add_around_pauses(reader, step, extent, seen);
    else
        add_step(reader, step, extent.start, extent.end);
}

static bool has_step_at(const struct step_reader *reader, int64_t time) {
    for (const struct step *step = reader->steps; step < reader->steps + reader->step_count; step++)
        if (step->start <= time && time < step->start + step->length)
            return true;
    return false;
}

static struct time_range life_in_window(const struct step_reader *reader,
                                        const struct log_request *request) {
    return time_range_overlap(
        reader->part->window,
        (struct time_range){request->start, time_after(request->start, request->duration)});
}

/* A request's own times tell which pauses it sat through, also while it was on no thread. Those
 * that are short enough to fall between two samples are already in the samples' mean. */
static void add_unseen_pauses(struct step_reader *reader, const struct log_request *request,
                              bool has_wall) {
    struct time_range lived = life_in_window(reader, request);
    const struct timed_row *pauses;
    for (size_t i = 0, count = find_overlaps(&reader->pauses, 0, lived, &pauses); i < count; i++) {
        int64_t start = later(pauses[i].start, lived.start),
                end = earlier(pauses[i].end, lived.end);
        if (end - start > 2 * step_reader_interval(reader) &&
            !(has_wall && has_step_at(reader, start + (end - start) / 2)))
            add_step(reader, as_pause(reader, (struct step){.row = pauses[i].row}, pauses[i].row),
                     start, end);
    }
}

/* Counting each moment once */

/* Ticks fall at random within their intervals, so a thread's steps are laid end to end. */
static void close_gaps(struct step_reader *reader) {
    for (size_t i = 1; i < reader->step_count; i++) {
        struct step *step = &reader->steps[i], *last = step - 1;
        int64_t end = earlier(last->start + last->length, LATEST);
        if (step->row->thread == last->row->thread && step->start < end + step->interval)
            step->start = end;
    }
}

static enum rank rank_of(const struct step_reader *reader, const struct step *step) {
    for (size_t i = 0; step->lock && step->lock->peer && i < reader->step_count; i++)
        if (reader->steps[i].row->thread == step->lock->peer)
            return RANK_WAIT;
    switch (step->activity) {
    case ACTIVITY_JOIN:
        return RANK_JOIN;
    case ACTIVITY_WAIT:
        return RANK_WAIT;
    case ACTIVITY_PAUSE:
        return RANK_PAUSE;
    default:
        return RANK_WORK;
    }
}

static int compare_edges(const void *first, const void *second) {
    return COMPARE(((const struct edge *)first)->time, ((const struct edge *)second)->time);
}

/* Each rank has a clock that runs while it is the highest, slower the more steps share it. A step
 * counts for what its rank's clock advanced. */
static void share_time(struct step_reader *reader) {
    size_t count = 2 * reader->step_count;
    if (!array_reserve(&reader->edges, &reader->edge_capacity, count + 1, sizeof *reader->edges)) {
        reader->has_failed = true;
        return;
    }
    for (size_t i = 0; i < reader->step_count; i++) {
        struct step *step = &reader->steps[i];
        step->rank = rank_of(reader, step);
        reader->edges[2 * i] = (struct edge){step->start, step, false};
        reader->edges[2 * i + 1] = (struct edge){step->start + step->length, step, true};
    }
    qsort(reader->edges, count, sizeof *reader->edges, compare_edges);
    int64_t clocks[RANK_COUNT] = {0}, active[RANK_COUNT] = {0};
    for (const struct edge *edge = reader->edges; edge < reader->edges + count; edge++) {
        int top = RANK_COUNT - 1;
        while (top >= 0 && active[top] == 0)
            top--;
        if (top >= 0)
            clocks[top] += (edge->time - edge[-1].time) / active[top];
        struct step *step = edge->step;
        active[step->rank] += edge->is_end ? -1 : 1;
        step->counted = clocks[step->rank] - (edge->is_end ? step->counted : 0);
    }
}

/* Reading request by request */

static int compare_requests(const struct request_row *a, const struct request_row *b) {
    return a->id != b->id                 ? COMPARE(a->id, b->id)
           : a->trace.low != b->trace.low ? COMPARE(a->trace.low, b->trace.low)
                                          : COMPARE(a->trace.high, b->trace.high);
}

static int compare_request_rows(const void *first, const void *second) {
    const struct request_row *a = first, *b = second;
    int order = compare_requests(a, b);
    return order                              ? order
           : a->row->thread != b->row->thread ? COMPARE(a->row->thread, b->row->thread)
                                              : COMPARE(a->row->time, b->row->time);
}

static int taken_event(const struct part *part, const char *name) {
    int event = sample_log_find_event(part->log, name);
    return event >= 0 && part->events[event].is_taken ? event : -1;
}

static bool collect_rows(struct step_reader *reader, struct trace_id trace) {
    const struct part *part = reader->part;
    if (!(reader->rows =
              calloc(part->row_count + part->tables.request_count + 1, sizeof *reader->rows)))
        return false;
    for (const struct sample_row *row = part->rows; row < part->rows + part->row_count; row++) {
        const struct log_span *span = &part->tables.spans[row->span];
        const struct log_request *request = part_request(part, row);
        bool is_traced = trace_is_given(trace) && traces_are_equal(span->trace, trace);
        bool stands_in = (row->event == reader->cpu || row->event == reader->lock) &&
                         (reader->wall < 0 || is_traced);
        if (row->span && (row->event == reader->wall || stands_in) &&
            (is_traced || (request && request_ends_in_range(part, request))))
            reader->rows[reader->row_count++] =
                (struct request_row){span->trace, span->request, request, row};
    }
    for (size_t i = 0; i < part->tables.request_count; i++) {
        const struct log_request *request = &part->tables.requests[i];
        struct time_range lived = life_in_window(reader, request);
        const struct sample_row *pause = find_best(&reader->pauses, 0, lived);
        if (pause && lived.end > lived.start && request_ends_in_range(part, request))
            reader->rows[reader->row_count++] =
                (struct request_row){request->trace, request->id, request, pause};
    }
    qsort(reader->rows, reader->row_count, sizeof *reader->rows, compare_request_rows);
    return true;
}

struct step_reader *step_reader_create(const struct part *part, const struct sites *sites,
                                       struct trace_id trace) {
    struct step_reader *reader = malloc(sizeof *reader);
    if (!reader)
        return NULL;
    *reader = (struct step_reader){.part = part,
                                   .sites = sites,
                                   .wall = taken_event(part, "wall"),
                                   .cpu = taken_event(part, "cpu"),
                                   .lock = taken_event(part, "lock")};
    if (build_index(&reader->pauses, part, "pause", no_key) &&
        build_index(&reader->locks, part, "lock", own_thread) &&
        build_index(&reader->holders, part, "holder", peer_thread) && collect_rows(reader, trace))
        return reader;
    step_reader_destroy(reader);
    return NULL;
}

void step_reader_destroy(struct step_reader *reader) {
    if (!reader)
        return;
    free(reader->pauses.rows);
    free(reader->locks.rows);
    free(reader->holders.rows);
    free(reader->rows);
    free(reader->steps);
    free(reader->edges);
    free(reader);
}

static void read_request(struct step_reader *reader, struct request_steps *next) {
    const struct request_row *first = &reader->rows[reader->next], *end = first;
    bool has_wall = false;
    for (; end < reader->rows + reader->row_count && compare_requests(first, end) == 0; end++)
        has_wall |= end->row->event == reader->wall;
    reader->next += (size_t)(end - first);
    next->request = first->request;
    next->trace = first->trace;
    for (const struct request_row *at = first; at < end; at++)
        if (at->row->span && has_wall == (at->row->event == reader->wall))
            add_row(reader, at->row, next->request);
    close_gaps(reader);
    if (next->request)
        add_unseen_pauses(reader, next->request, has_wall);
    share_time(reader);
}

bool step_reader_next(struct step_reader *reader, struct request_steps *next) {
    reader->step_count = 0;
    while (reader->step_count == 0 && reader->next < reader->row_count && !reader->has_failed)
        read_request(reader, next);
    next->steps = reader->steps;
    next->count = reader->step_count;
    return !reader->has_failed;
}
