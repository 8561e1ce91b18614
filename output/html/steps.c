/* Keeps a recording's rows within their limit, by joining those that differ in nothing but their
 * time within one step. What a reader looks for afterwards stays: waits and pauses that outlast a
 * step, and the slowest requests. Of snapshots, the last in each step stays. Two kinds of row are
 * added: levels, which keep the heat map fine, and sums by the name and length of requests. */
#include "output/html/tables.h"

#include "support/clock.h"
#include "support/hash.h"

#include <stdlib.h>
#include <string.h>

enum {
    KEPT_REQUESTS = 500,
    ROWS_FOR_EACH_LEVEL = 64, /* of the limit; steps finer than the levels would join nothing */
    LEAST_ROWS_OF_A_LENGTH = 4,
};

static const int64_t milli = 1000000;
/* Each is a multiple of the one before, so that joined rows join again exactly. */
static const int64_t step_millis[] = {20,    100,    200,    1000,    5000,     15000,
                                      60000, 300000, 900000, 3600000, 21600000, 86400000};

bool steps_have_pools(const struct html_recording *recording) {
    return recording->step >= 5000 * milli;
}

void subjects_free(struct page_subjects *subjects) {
    sample_log_destroy(subjects->ids);
    free(subjects->requests);
}

uint32_t steps_thread(struct html_recording *recording, const struct sample_log *log, uint32_t id) {
    if (id == 0)
        return 0;
    struct log_thread thread = sample_log_tables(log).threads[id];
    const char *name = profile_text(sample_log_stacks(log), thread.name);
    size_t size = strlen(name);
    char pool[256];
    if (steps_have_pools(recording)) {
        for (size = 0; *name && size < sizeof pool; size++) {
            size_t digits = strspn(name, "0123456789");
            pool[size] = (char)(digits ? '*' : *name);
            name += larger(digits, 1);
        }
        name = pool;
        thread.id = 0;
    }
    id =
        sample_log_intern_thread(recording->subjects.ids, name, size, thread.id, thread.is_virtual);
    recording->has_failed |= id == 0;
    return id;
}

uint32_t steps_request(struct html_recording *recording, struct trace_id trace, uint64_t id) {
    struct page_subjects *subjects = &recording->subjects;
    uint32_t request = sample_log_intern_span(subjects->ids, &(struct log_span){trace, id, id});
    if (request && array_grow_zeroed(&subjects->requests, &subjects->request_capacity, request + 1,
                                     sizeof *subjects->requests))
        return request;
    recording->has_failed = true;
    return 0;
}

static bool can_join(const struct page_row *a, const struct page_row *b) {
    return a->time == b->time && a->duration == b->duration && a->stack == b->stack &&
           a->labels == b->labels && a->thread == b->thread && a->peer == b->peer &&
           a->request == b->request && a->event == b->event && a->state == b->state &&
           a->flags == b->flags && a->lead == b->lead;
}

static uint32_t *slot_of(const struct html_recording *recording, const struct page_row *row) {
    uint64_t hash = hash_word((uint64_t)row->time ^ (uint64_t)row->request << 8 ^ row->event);
    hash = hash_word(hash ^ ((uint64_t)row->stack << 32 | row->thread));
    hash = hash_word(hash ^ ((uint64_t)row->labels << 32 | row->peer));
    for (size_t at = (size_t)((hash >> 32) * recording->slot_count >> 32);; at++) {
        at = at < recording->slot_count ? at : 0;
        uint32_t *slot = &recording->slots[at];
        if (*slot == 0 || can_join(&recording->rows[*slot - 1], row))
            return slot;
    }
}

static bool is_snapshot(const struct html_recording *recording, const struct page_row *row) {
    return recording->events[row->event]->traits & TRAIT_SNAPSHOT;
}

static void widen_to_step(const struct html_recording *recording, struct page_row *row) {
    int64_t step = row->flags & ROW_LEVEL ? recording->level_step : recording->step;
    if (step == 0)
        return;
    if (row->flags & ROW_LEVEL && !(row->flags & ROW_UNTIMED) && row->duration >= step) {
        int64_t end = (row->time + row->duration) / step * step;
        row->time = row->time / step * step;
        row->duration = end - row->time;
    }
    bool is_pause =
        !(row->flags & ROW_LEVEL) && strcmp(recording->events[row->event]->name, "pause") == 0;
    if (row->request || row->time == 0 || is_snapshot(recording, row) ||
        row->duration >= (is_pause ? recording->level_step / 100 : step))
        return;
    row->time = (row->time + row->duration / 2) / step * step;
    row->duration = step;
    row->lead = 0;
    row->flags = (uint8_t)((row->flags | ROW_JOINED) & ~ROW_CONTINUES);
}

static void add_row(struct html_recording *recording, struct page_row row) {
    uint32_t *slot = NULL;
    if (recording->slots) {
        widen_to_step(recording, &row);
        slot = slot_of(recording, &row);
        if (recording->row_count > 0 && *slot) {
            uint64_t *weight = &recording->rows[*slot - 1].weight;
            *weight = saturating_add(*weight, row.weight);
            return;
        }
    }
    if (recording->row_count == recording->row_capacity) {
        size_t count = recording->row_count, most = recording->most_rows;
        size_t capacity = count < most ? smaller(count * 2 + 256, most) : count + count / 4 + 1;
        struct page_row *rows = realloc(recording->rows, capacity * sizeof row);
        recording->has_failed |= !rows;
        if (!rows)
            return;
        recording->rows = rows;
        recording->row_capacity = capacity;
    }
    recording->rows[recording->row_count++] = row;
    if (slot)
        *slot = (uint32_t)recording->row_count;
}

static void add_level(struct html_recording *recording, const struct page_row *row) {
    if (!is_snapshot(recording, row))
        add_row(recording, (struct page_row){.time = row->time,
                                             .duration = row->duration,
                                             .weight = row->weight,
                                             .event = row->event,
                                             .flags = ROW_LEVEL | (row->flags & ROW_UNTIMED)});
}

void steps_add(struct html_recording *recording, struct page_row row) {
    if (recording->step)
        add_level(recording, &row);
    add_row(recording, row);
}

static void drop_earlier_snapshots(struct html_recording *recording) {
    uint32_t snapshots = 0;
    for (size_t id = 0; id < recording->event_count; id++)
        snapshots |= (uint32_t) !!(recording->events[id]->traits & TRAIT_SNAPSHOT) << id;
    struct page_window *end = recording->windows + recording->window_count;
    for (struct page_window *window = recording->windows; window < end; window++)
        for (const struct page_window *next = window + 1;
             next < end && window->process && window->events & snapshots &&
             next->start / recording->step <= window->end / recording->step;
             next++)
            if (next->process == window->process && next->end > window->end &&
                next->end / recording->step == window->end / recording->step)
                window->events &= ~(next->events & snapshots);
}

/* The bucket from which requests are few enough to keep each. */
static uint32_t first_kept_bucket(const struct page_subjects *subjects, size_t most) {
    uint32_t counts[2048] = {0}, bucket = COUNT_OF(counts);
    struct log_tables tables = sample_log_tables(subjects->ids);
    for (size_t id = 1; id < tables.span_count; id++)
        if (tables.spans[id].trace.low || tables.spans[id].trace.high)
            counts[duration_bucket(subjects->requests[id].duration)]++;
    for (size_t kept = 0; bucket > 0 && kept + counts[bucket - 1] <= most;)
        kept += counts[--bucket];
    return bucket;
}

/* What has become of one of the earlier requests. */
struct fate {
    uint32_t kept;   /* its new id; 0 if it is only one of many now */
    uint32_t length; /* otherwise the id of those; 0 if it never ended */
    bool is_known;
};

struct joining {
    struct page_subjects old;
    uint32_t kept_bucket;
    uint32_t *threads; /* by their earlier ids, as are the fates */
    struct fate *fates;
};

static uint32_t add_request(struct html_recording *recording, struct trace_id trace, uint64_t id,
                            struct page_request request) {
    uint32_t added = steps_request(recording, trace, id);
    if (added)
        recording->subjects.requests[added] = request;
    return added;
}

static struct fate decide_fate(struct html_recording *recording, const struct joining *joining,
                               const struct page_row *row) {
    struct log_span span = sample_log_tables(joining->old.ids).spans[row->request];
    struct page_request request = joining->old.requests[row->request];
    uint32_t bucket = duration_bucket(request.duration);
    bool may_yet_end = !request.name && recording->end - row->time < 2000 * milli;
    struct fate fate = {.is_known = true};
    if (row->flags & ROW_OF_REQUESTS || may_yet_end ||
        (request.name && bucket >= joining->kept_bucket))
        fate.kept = add_request(recording, span.trace, span.id, request);
    else if (request.name)
        fate.length =
            add_request(recording, (struct trace_id){0}, (uint64_t)request.name << 32 | bucket,
                        (struct page_request){0, duration_bucket_start(bucket), request.name});
    return fate;
}

static uint32_t move_thread(struct html_recording *recording, struct joining *joining,
                            uint32_t id) {
    if (id && !joining->threads[id])
        joining->threads[id] = steps_thread(recording, joining->old.ids, id);
    return joining->threads[id];
}

static void add_again(struct html_recording *recording, struct joining *joining,
                      struct page_row row) {
    if (!is_snapshot(recording, &row))
        row.peer = move_thread(recording, joining, row.peer);
    else if (!(recording->windows[row.peer].events >> row.event & 1))
        return;
    row.thread = move_thread(recording, joining, row.thread);
    struct fate *fate = &joining->fates[row.request];
    if (row.request && !fate->is_known)
        *fate = decide_fate(recording, joining, &row);
    if (fate->length)
        add_row(recording, (struct page_row){.weight = row.weight,
                                             .stack = row.stack,
                                             .request = fate->length,
                                             .event = row.event,
                                             .state = row.state,
                                             .flags = ROW_OF_REQUESTS | (row.flags & ROW_PINNED)});
    row.request = fate->kept;
    add_row(recording, row);
}

/* The rows of one event for the requests of one name and length. */
struct stratum {
    uint64_t weight, owed;
    size_t rows;
};

/* Steps do not reduce the rows of requests, so those get a share of the limit, split evenly among
 * their strata. One that has too many is sampled again, and keeps its weight. */
static void thin_rows_of_requests(struct html_recording *recording) {
    size_t events = recording->event_count, used = 0, rows = 0, share = recording->most_rows / 5;
    struct stratum *strata =
        calloc(sample_log_tables(recording->subjects.ids).span_count * events, sizeof *strata);
    struct page_row *first = recording->rows, *end = first + recording->row_count, *kept = first;
    recording->has_failed |= !strata;
    for (const struct page_row *row = first; strata && row < end; row++) {
        if (!(row->flags & ROW_OF_REQUESTS))
            continue;
        struct stratum *stratum = &strata[row->request * events + row->event];
        stratum->weight = saturating_add(stratum->weight, row->weight);
        used += stratum->rows++ == 0;
        rows++;
    }
    for (struct page_row *row = first; rows > share && row < end; row++) {
        if (row->flags & ROW_OF_REQUESTS) {
            struct stratum *stratum = &strata[row->request * events + row->event];
            uint64_t unit =
                stratum->weight / larger(share / larger(used, 1), LEAST_ROWS_OF_A_LENGTH) + 1;
            stratum->owed += row->weight;
            row->weight = --stratum->rows > 0 ? stratum->owed / unit * unit : stratum->owed;
            stratum->owed -= row->weight;
        }
        if (row->weight > 0)
            *kept++ = *row;
        recording->row_count = (size_t)(kept - first);
    }
    free(strata);
}

/* The shortest of the usual steps that is longer than a time. */
static int64_t step_above(int64_t time) {
    for (size_t i = 0; i < COUNT_OF(step_millis); i++)
        if (step_millis[i] * milli > time)
            return step_millis[i] * milli;
    return time_after(time, time);
}

static void add_all_again(struct html_recording *recording, bool has_levels) {
    struct log_tables old = sample_log_tables(recording->subjects.ids);
    size_t kept = smaller(KEPT_REQUESTS, recording->most_rows / 1000), count = recording->row_count;
    struct joining joining = {recording->subjects, first_kept_bucket(&recording->subjects, kept),
                              calloc(old.thread_count, sizeof *joining.threads),
                              calloc(old.span_count, sizeof *joining.fates)};
    struct page_row *rows = recording->rows;
    free(recording->slots);
    recording->slot_count = 4 * larger(recording->most_rows, count); /* a row can become three */
    recording->slots = calloc(recording->slot_count, sizeof *recording->slots);
    recording->subjects =
        (struct page_subjects){.ids = sample_log_create(true, (struct spelling){0})};
    recording->rows = NULL;
    recording->row_count = recording->row_capacity = 0;
    recording->has_failed |=
        !joining.threads || !joining.fates || !recording->slots || !recording->subjects.ids;
    for (size_t i = 0; i < count && !recording->has_failed; i++) {
        if (!has_levels)
            add_level(recording, &rows[i]);
        add_again(recording, &joining, rows[i]);
    }
    free(rows);
    free(joining.threads);
    free(joining.fates);
    subjects_free(&joining.old);
}

static void join_rows(struct html_recording *recording) {
    bool has_levels = recording->level_step > 0;
    int64_t levels = later((int64_t)(recording->most_rows / ROWS_FOR_EACH_LEVEL), 1);
    recording->level_step =
        later(recording->level_step, step_above((recording->end - recording->start) / levels));
    recording->step = later(recording->step, recording->level_step);
    drop_earlier_snapshots(recording);
    add_all_again(recording, has_levels);
    if (recording->has_failed)
        return;
    size_t count = recording->row_count;
    thin_rows_of_requests(recording);
    if (recording->row_count == count)
        return;
    memset(recording->slots, 0, recording->slot_count * sizeof *recording->slots);
    for (size_t i = 0; i < recording->row_count; i++)
        *slot_of(recording, &recording->rows[i]) = (uint32_t)i + 1;
}

static bool is_crowded(const struct html_recording *recording) {
    return !recording->has_failed && recording->row_count > recording->most_rows / 4 * 3;
}

bool steps_make_room(struct html_recording *recording) {
    if (recording->row_count < recording->most_rows || recording->has_failed)
        return false;
    join_rows(recording);
    while (is_crowded(recording)) {
        /* With one step left, there is a row for each stack, and those cannot be joined. */
        if (recording->step > recording->end - recording->start)
            recording->most_rows *= 2;
        else
            recording->step = step_above(recording->step);
        join_rows(recording);
    }
    return true;
}

void steps_finish(struct html_recording *recording) {
    if (recording->step && !recording->has_failed)
        join_rows(recording);
    free(recording->slots);
    recording->slots = NULL;
}
