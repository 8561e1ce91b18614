#include "output/jfr/events.h"

#include "output/jfr/encoding.h"
#include "output/jfr/types.h"
#include "support/clock.h"
#include "support/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define NOT_KNOWN ((uint64_t)INT64_MIN)

enum {
    /* More than a day of one thread at a millisecond. Each may become an event. */
    MOST_INTERVALS_IN_ROW = 1 << 27,
    FRAMES_OF_PARKING = 10,
};

struct translation;
typedef void row_writer(struct translation *translation, const struct sample_row *row);

struct event_plan {
    row_writer *write;
    const char *name, *unit;
    int64_t interval;
    uint64_t weight_of_interval; /* 1, or the interval if weights are times */
    uint64_t remainder;
};

struct translation {
    struct jfr_chunk *chunk;
    struct jfr_constants *constants;
    struct buffer *body;
    const struct profile *tree;
    struct log_tables tables;
    int64_t start, end;
    struct event_plan plans[LOG_MOST_EVENTS];
    uint32_t collections;
};

static uint64_t weight_of(const struct sample_row *row) {
    return row->weight < INT64_MAX ? row->weight : INT64_MAX;
}

/* A row's weight is what this window saw, so that is where its event starts. */
static int64_t start_of(const struct translation *translation, const struct sample_row *row) {
    return later(row->time, translation->start);
}

static int64_t seen_duration(const struct translation *translation, const struct sample_row *row) {
    uint64_t before = (uint64_t)start_of(translation, row) - (uint64_t)row->time;
    return row->duration > 0 && (uint64_t)row->duration > before ? row->duration - (int64_t)before
                                                                 : 0;
}

static void append_thread_and_stack(struct translation *translation, const struct sample_row *row) {
    JFR_APPEND_NUMBERS(translation->body, jfr_thread(translation->constants, row->thread),
                       jfr_stack(translation->constants, row->stack));
}

static void finish_event(struct translation *translation) {
    jfr_move_record(&translation->chunk->events, translation->body);
}

/* async-profiler's converter takes what follows the fields that it knows for the next event. So our
 * fields start with their size, and then with a key that is no event's type, and it skips them.
 * `last` is one more field, or NULL. */
static void append_context(struct translation *translation, const struct sample_row *row,
                           const uint64_t *last) {
    struct buffer *body = translation->body;
    struct log_span span = row->span ? translation->tables.spans[row->span] : (struct log_span){0};
    size_t start = body->size;
    JFR_APPEND_NUMBERS(body, 0, jfr_labels(translation->constants, row->labels), span.id,
                       span.trace.high, span.trace.low);
    if (last)
        jfr_append_number(body, *last);
    if (!body->failed)
        body->data[start] = (char)(body->size - start);
}

static void finish_with_context(struct translation *translation, const struct sample_row *row) {
    append_context(translation, row, NULL);
    finish_event(translation);
}

static uint64_t count_intervals(struct translation *translation, const struct sample_row *row) {
    struct event_plan *plan = &translation->plans[row->event];
    uint64_t weight = saturating_add(plan->remainder, row->weight);
    plan->remainder = weight % plan->weight_of_interval;
    if (weight / plan->weight_of_interval <= MOST_INTERVALS_IN_ROW)
        return weight / plan->weight_of_interval;
    sink_fail(translation->chunk->sink, EFBIG);
    return 0;
}

/* These have no weight, and readers count them. So each interval is one, spread over the row. */
static void write_execution_samples(struct translation *translation, const struct sample_row *row,
                                    uint64_t state, uint64_t exact_state) {
    uint64_t count = count_intervals(translation, row);
    uint64_t start = (uint64_t)start_of(translation, row);
    uint64_t step = (uint64_t)seen_duration(translation, row) / (count ? count : 1);
    for (uint64_t i = 0; i < count && !translation->chunk->sink->failure; i++) {
        jfr_chunk_make_room(translation->chunk, (int64_t)start);
        JFR_APPEND_NUMBERS(translation->body, JFR_EXECUTION_SAMPLE, start + i * step);
        append_thread_and_stack(translation, row);
        jfr_append_number(translation->body, state);
        append_context(translation, row, &exact_state);
        finish_event(translation);
    }
}

static void write_cpu(struct translation *translation, const struct sample_row *row) {
    write_execution_samples(translation, row, THREAD_STATE_NONE, THREAD_STATE_RUNNING);
}

static uint64_t wall_state(const struct sample_row *row) {
    return row->state && row->state < THREAD_STATE_COUNT ? row->state : JFR_STATE_UNKNOWN;
}

/* Pyroscope counts every state but sleeping as CPU time. */
static void write_wall_alone(struct translation *translation, const struct sample_row *row) {
    uint64_t state = row->state == THREAD_STATE_RUNNING ? row->state : THREAD_STATE_SLEEPING;
    write_execution_samples(translation, row, state, wall_state(row));
}

/* `step` is the time from each of the samples to the next. */
static void write_wall_sample(struct translation *translation, const struct sample_row *row,
                              uint64_t time, uint64_t count, uint64_t step) {
    struct jfr_chunk *chunk = translation->chunk;
    JFR_APPEND_NUMBERS(translation->body, JFR_WALL_CLOCK_SAMPLE, time);
    append_thread_and_stack(translation, row);
    JFR_APPEND_NUMBERS(translation->body, wall_state(row), count, (count - 1) * step);
    append_context(translation, row, NULL);
    jfr_move_record(chunk->last_wall_sample.size ? &chunk->wall_samples : &chunk->last_wall_sample,
                    translation->body);
}

static void write_wall(struct translation *translation, const struct sample_row *row) {
    uint64_t count = count_intervals(translation, row);
    uint64_t time = (uint64_t)start_of(translation, row);
    uint64_t step = (uint64_t)seen_duration(translation, row) / (count ? count : 1);
    if (count > 0 && translation->chunk->last_wall_sample.size == 0) {
        write_wall_sample(translation, row, time, 1, step);
        time += step;
        count--;
    }
    if (count > 0)
        write_wall_sample(translation, row, time, count, step);
}

static void write_allocation(struct translation *translation, const struct sample_row *row) {
    JFR_APPEND_NUMBERS(translation->body, JFR_ALLOCATION_SAMPLE, start_of(translation, row));
    append_thread_and_stack(translation, row);
    JFR_APPEND_NUMBERS(translation->body, jfr_leaf_class(translation->constants, row->stack),
                       weight_of(row));
    finish_with_context(translation, row);
}

static void write_live_object(struct translation *translation, const struct sample_row *row) {
    JFR_APPEND_NUMBERS(translation->body, JFR_LIVE_OBJECT, translation->end);
    append_thread_and_stack(translation, row);
    JFR_APPEND_NUMBERS(translation->body, jfr_leaf_class(translation->constants, row->stack),
                       weight_of(row), row->time ? row->time : translation->end);
    finish_with_context(translation, row);
}

static void write_native_allocation(struct translation *translation, const struct sample_row *row) {
    const uint64_t address = 0;
    JFR_APPEND_NUMBERS(translation->body, JFR_MALLOC, start_of(translation, row));
    append_thread_and_stack(translation, row);
    JFR_APPEND_NUMBERS(translation->body, address, weight_of(row));
    finish_with_context(translation, row);
}

static bool is_parked(const struct profile *tree, uint32_t node) {
    const struct profile_node *nodes = profile_nodes(tree);
    for (int i = 0; i < FRAMES_OF_PARKING && node != PROFILE_ROOT; i++, node = nodes[node].parent) {
        const char *name = profile_frame_name(tree, nodes[node].frame);
        if (strstr(name, "Unsafe.park") || strstr(name, "LockSupport.park"))
            return true;
    }
    return false;
}

static void write_lock_wait(struct translation *translation, const struct sample_row *row) {
    struct buffer *body = translation->body;
    const uint64_t address = 0, holder = jfr_thread(translation->constants, row->peer);
    bool parks = is_parked(translation->tree, row->stack);
    JFR_APPEND_NUMBERS(body, parks ? JFR_THREAD_PARK : JFR_MONITOR_ENTER,
                       start_of(translation, row), weight_of(row));
    append_thread_and_stack(translation, row);
    jfr_append_number(body, jfr_leaf_class(translation->constants, row->stack));
    if (parks)
        JFR_APPEND_NUMBERS(body, NOT_KNOWN, NOT_KNOWN, address);
    else
        JFR_APPEND_NUMBERS(body, holder, address);
    append_context(translation, row, parks ? &holder : NULL);
    finish_event(translation);
}

static bool is_collection(const char *cause) {
    static const char *const starts[] = {"Full GC", "G1", "Parallel", "Shenandoah", "CMS_", "CGC_"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (starts_with(cause, starts[i]))
            return true;
    bool is_zgc = (*cause == 'Z' || *cause == 'X') && isupper((unsigned char)cause[1]);
    return is_zgc || strcmp(cause, "GC") == 0 || strstr(cause, "Collect");
}

static void write_pause(struct translation *translation, const struct sample_row *row) {
    struct buffer *body = translation->body;
    const struct profile *tree = translation->tree;
    const char *cause =
        row->stack ? profile_frame_name(tree, profile_nodes(tree)[row->stack].frame) : "";
    const uint64_t start = start_of(translation, row), is_at_safepoint = true;
    uint64_t thread = jfr_thread(translation->constants, row->thread);
    JFR_APPEND_NUMBERS(body, JFR_VM_OPERATION, start, weight_of(row), thread);
    jfr_append_text(body, cause);
    jfr_append_number(body, is_at_safepoint);
    finish_event(translation);
    if (!is_collection(cause))
        return;
    JFR_APPEND_NUMBERS(body, JFR_GC_PAUSE, start, weight_of(row), thread,
                       ++translation->collections);
    jfr_append_text(body, cause);
    finish_event(translation);
}

static void write_other(struct translation *translation, const struct sample_row *row) {
    struct jfr_constants *constants = translation->constants;
    const struct event_plan *plan = &translation->plans[row->event];
    JFR_APPEND_NUMBERS(translation->body, JFR_OTHER_SAMPLE, start_of(translation, row),
                       seen_duration(translation, row));
    append_thread_and_stack(translation, row);
    JFR_APPEND_NUMBERS(translation->body, jfr_leaf_class(constants, row->stack),
                       jfr_thread(constants, row->peer), jfr_string(constants, plan->name),
                       weight_of(row), jfr_string(constants, plan->unit));
    finish_with_context(translation, row);
}

static struct event_plan plan_event(const struct sample_log *log, const struct metadata *metadata) {
    static const struct {
        const char *name;
        enum count_unit unit;
        row_writer *write;
    } known[] = {
        {"cpu", UNIT_INTERVALS, write_cpu},
        {"wall", UNIT_INTERVALS, write_wall},
        {"alloc", UNIT_BYTES, write_allocation},
        {"live", UNIT_BYTES, write_live_object},
        {"nativemem", UNIT_BYTES, write_native_allocation},
        {"lock", UNIT_NANOSECONDS, write_lock_wait},
        {"pause", UNIT_NANOSECONDS, write_pause},
    };
    const char *unit = metadata->unit ? count_unit_name(metadata->unit) : metadata->other_unit;
    struct event_plan plan = {write_other, metadata->event, unit, metadata->interval, 1, 0};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        bool is_as_time = known[i].unit == UNIT_INTERVALS && metadata->unit == UNIT_NANOSECONDS &&
                          metadata->interval > 0;
        if (strcmp(plan.name, known[i].name) == 0 &&
            (metadata->unit == known[i].unit || is_as_time)) {
            plan.write = known[i].write;
            plan.weight_of_interval = is_as_time ? (uint64_t)metadata->interval : 1;
        }
    }
    /* IntelliJ and speedscope show nothing but ExecutionSample. */
    if (plan.write == write_wall && sample_log_find_event(log, "cpu") < 0)
        plan.write = write_wall_alone;
    return plan;
}

static void write_setting(struct translation *translation, const char *name, const char *value) {
    JFR_APPEND_NUMBERS(translation->body, JFR_ACTIVE_SETTING, translation->start,
                       JFR_EXECUTION_SAMPLE);
    jfr_append_text(translation->body, name);
    jfr_append_text(translation->body, value);
    finish_event(translation);
}

/* What an ExecutionSample stands for, in async-profiler's words and in the JDK's. */
static void write_settings(struct translation *translation, const struct event_plan *plan) {
    char interval[32], period[32];
    snprintf(interval, sizeof interval, "%" PRId64, plan->interval);
    snprintf(period, sizeof period, "%" PRId64 " ns", plan->interval);
    write_setting(translation, "event", plan->name);
    write_setting(translation, "interval", interval);
    write_setting(translation, "enabled", "true");
    write_setting(translation, "period", period);
}

static void write_property(struct jfr_chunk *chunk, const char *event, const char *key,
                           const char *value) {
    JFR_APPEND_NUMBERS(&chunk->body, JFR_PROPERTY, chunk->start);
    jfr_append_text(&chunk->body, event);
    jfr_append_text(&chunk->body, key);
    jfr_append_text(&chunk->body, value);
    jfr_move_record(&chunk->events, &chunk->body);
}

void jfr_add_notice(struct jfr_chunk *chunk, const char *key, const char *text) {
    write_property(chunk, "", key, text);
}

static void write_properties(struct jfr_chunk *chunk, const struct metadata *metadata) {
    struct buffer lines = {0};
    metadata_format(metadata, &lines);
    chunk->events.failed |= lines.failed;
    char *rest = lines.failed ? NULL : lines.data;
    for (char *line; (line = strsep(&rest, "\n")) && strchr(line, '=');) {
        const char *key = strsep(&line, "=");
        if (strcmp(key, "version") != 0 && strcmp(key, "event") != 0)
            write_property(chunk, metadata->event, key, line);
    }
    buffer_free(&lines);
}

static void write_requests(struct translation *translation) {
    const struct log_tables *tables = &translation->tables;
    struct buffer *body = translation->body;
    for (size_t i = 0; i < tables->request_count; i++) {
        const struct log_request *request = &tables->requests[i];
        jfr_chunk_make_room(translation->chunk, translation->end);
        JFR_APPEND_NUMBERS(body, JFR_REQUEST, request->start, request->duration);
        jfr_append_text(body, profile_text(translation->tree, request->name));
        JFR_APPEND_NUMBERS(body, request->id, request->trace.high, request->trace.low);
        finish_event(translation);
    }
    for (size_t i = 0; i < tables->duration_count_count; i++) {
        const struct log_duration_count *count = &tables->duration_counts[i];
        jfr_chunk_make_room(translation->chunk, translation->end);
        JFR_APPEND_NUMBERS(body, JFR_REQUEST_COUNT, translation->start,
                           (uint64_t)translation->end - (uint64_t)translation->start);
        jfr_append_text(body, profile_text(translation->tree, count->name));
        JFR_APPEND_NUMBERS(body, duration_bucket_start(count->bucket), count->count,
                           count->total_duration);
        finish_event(translation);
    }
}

static uint64_t if_known(int64_t figure) {
    return figure < 0 ? NOT_KNOWN : (uint64_t)figure;
}

static void write_readings(struct translation *translation) {
    for (size_t i = 0; i < translation->tables.reading_count; i++) {
        const struct process_reading *reading = &translation->tables.readings[i];
        uint64_t span = later(reading->span, 0);
        jfr_chunk_make_room(translation->chunk, translation->end);
        JFR_APPEND_NUMBERS(translation->body, JFR_PROCESS_READING, reading->time - span, span,
                           if_known(reading->cpu_time), if_known(reading->throttled),
                           if_known(reading->resident), if_known(reading->heap_used));
        finish_event(translation);
    }
}

static int compare_times(const void *first, const void *second, void *rows) {
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    const struct sample_row *all = rows;
    return all[a].time != all[b].time ? (all[a].time > all[b].time ? 1 : -1) : (a > b) - (a < b);
}

/* In order of time, so that each chunk has its own part of the window. */
static void write_rows(struct translation *translation) {
    const struct sample_row *rows = translation->tables.rows;
    struct sink *sink = translation->chunk->sink;
    uint32_t *order = malloc((translation->tables.row_count + 1) * sizeof *order);
    if (!order) {
        sink_fail(sink, ENOMEM);
        return;
    }
    size_t count = 0;
    for (uint32_t i = 0; i < translation->tables.row_count; i++)
        if (rows[i].weight > 0 && translation->plans[rows[i].event].write)
            order[count++] = i;
    qsort_r(order, count, sizeof *order, compare_times, (void *)rows);
    for (size_t i = 0; i < count && !sink->failure; i++) {
        const struct sample_row *row = &rows[order[i]];
        jfr_chunk_make_room(translation->chunk, row->time);
        translation->plans[row->event].write(translation, row);
    }
    free(order);
}

void jfr_add_events(struct jfr_chunk *chunk, const struct sample_log *log, bool takes_snapshots) {
    struct translation translation = {.chunk = chunk,
                                      .constants = chunk->constants,
                                      .body = &chunk->body,
                                      .tree = sample_log_stacks(log),
                                      .tables = sample_log_tables(log),
                                      .start = chunk->start,
                                      .end = chunk->end};
    if (!takes_snapshots)
        write_properties(chunk, profile_metadata(translation.tree));
    for (size_t id = 0; id < translation.tables.event_count; id++) {
        const struct log_event *event = &translation.tables.events[id];
        struct event_plan *plan = &translation.plans[id];
        if (((event->traits & TRAIT_SNAPSHOT) != 0) != takes_snapshots)
            continue;
        *plan = plan_event(log, &event->metadata);
        write_properties(chunk, &event->metadata);
        if (plan->write == write_cpu || plan->write == write_wall_alone)
            write_settings(&translation, plan);
    }
    write_rows(&translation);
    if (!takes_snapshots) {
        write_requests(&translation);
        write_readings(&translation);
    }
}
