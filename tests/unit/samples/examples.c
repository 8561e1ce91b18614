#include "tests/unit/samples/examples.h"

#include "output/frame_name.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct sample_log *empty_log(bool has_times, struct spelling spelling) {
    struct sample_log *log = sample_log_create(has_times, spelling);
    assert_non_null(log);
    assert_int_equal(sample_log_add_event(log, "cpu", 0), EXAMPLE_CPU);
    sample_log_add_event(log, "wall", TRAIT_STATE_LEAF);
    sample_log_add_event(log, "live", TRAIT_SNAPSHOT);
    assert_int_equal(sample_log_add_event(log, "pause", TRAIT_DETAIL_ONLY), EXAMPLE_PAUSE);
    struct metadata *metadata = profile_metadata(sample_log_stacks(log));
    metadata->start = EXAMPLE_START;
    metadata->end = EXAMPLE_START + 60 * SECOND;
    metadata_set_tag(metadata, "region", "eu");
    sample_log_event_metadata(log, EXAMPLE_CPU)->unit = UNIT_INTERVALS;
    sample_log_event_metadata(log, EXAMPLE_CPU)->interval = 10 * MILLISECOND;
    return log;
}

uint32_t stack_of(struct sample_log *log, const char *path) {
    struct profile *stacks = sample_log_stacks(log);
    uint32_t node = PROFILE_ROOT;
    while (*path) {
        size_t size = strcspn(path, ";");
        struct frame_name name = frame_name_parse(path, size);
        node = profile_child(stacks, node,
                             profile_intern(stacks, path, name.method_size, name.kind,
                                            name.line ? "Shop.java" : NULL, name.line));
        path += size + (path[size] == ';');
    }
    return node;
}

uint32_t thread_of(struct sample_log *log, const char *name, uint64_t id) {
    return sample_log_intern_thread(log, name, strlen(name), id, id == 0);
}

static void add_requests(struct sample_log *log, struct trace_id trace) {
    uint32_t name = profile_intern_text(sample_log_stacks(log), "GET /cart", 9);
    int64_t took = 305 * MILLISECOND;
    sample_log_add_request(log,
                           &(struct log_request){trace, 77, EXAMPLE_START - SECOND, took, name});
    for (int i = 0; i < 2; i++)
        sample_log_count_durations(
            log, &(struct log_duration_count){name, duration_bucket(took), 1, took + i});
    sample_log_add_reading(log, &(struct process_reading){EXAMPLE_START + SECOND, SECOND + 1,
                                                          123456789, -1, 1 << 30, 5 << 20});
}

struct sample_log *example_log(bool has_times) {
    struct sample_log *log = empty_log(has_times, (struct spelling){0});
    stack_of(log, "never.sampled;nor.this");
    thread_of(log, "unused", 6);
    uint32_t main = thread_of(log, "main", 7), worker = thread_of(log, "wörker-1", 0);
    struct trace_id trace = {UINT64_MAX - 1, 2};
    uint32_t span = sample_log_intern_span(log, &(struct log_span){trace, UINT64_MAX, 77});
    uint32_t price = stack_of(log, "Shop.main:3_[0];Shop.price:12_[j]");
    uint32_t read = stack_of(log, "Shop.main:4_[0];read;vfs_read_[k]");
    uint32_t labels = stack_of(log, "[endpoint=/cart]");
    const int64_t at = EXAMPLE_START;
    const struct sample_row rows[] = {
        {at + 30 * MILLISECOND, 0, 2, price, labels, main, 0, span, EXAMPLE_CPU, 0, 0},
        {at + 10001000, 0, 1, read, 0, worker, 0, 0, EXAMPLE_CPU, 0, 0},
        {at + 40 * MILLISECOND, 0, 1, price, labels, main, 0, span, EXAMPLE_CPU, 0, 0},
        {at - SECOND, 2 * SECOND, 20, price, 0, worker, main, 0, EXAMPLE_WALL, THREAD_STATE_BLOCKED,
         ROW_PINNED},
        {at + SECOND, 5 * MILLISECOND, 5000000, stack_of(log, "G1CollectForAllocation"), 0, 0, 0, 0,
         EXAMPLE_PAUSE, 0, 0},
        {at + 2 * SECOND, 9 * SECOND, 180, read, 0, main, 0, 0, EXAMPLE_WALL,
         THREAD_STATE_IN_SYSTEM_CALL, 0},
        {at + 3 * SECOND, 0, 4096, stack_of(log, "Shop.main:3_[0];byte[]"), 0, main, 0, 0,
         EXAMPLE_LIVE, 0, 0},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (i < COUNT_OF(rows) - 2)
            sample_log_add(log, &rows[i]);
        else
            sample_log_open_row(log, &rows[i]);
    sample_log_event_metadata(log, EXAMPLE_CPU)->samples = 3;
    add_requests(log, trace);
    return log;
}

void assert_fold(const struct sample_log *log, unsigned event, struct spelling spelling,
                 const char *expected) {
    struct profile *profile = profile_create();
    assert_true(fold_into(profile, log, &(struct fold){.event = event, .spelling = spelling}));
    assert_stacks(profile, expected);
    profile_destroy(profile);
}

static void print_path(struct buffer *text, const struct profile *stacks, uint32_t id) {
    for (; id != PROFILE_ROOT; id = profile_nodes(stacks)[id].parent) {
        const struct profile_frame *frame =
            &profile_frames(stacks)[profile_nodes(stacks)[id].frame];
        buffer_printf(text, "%s(%s:%u kind %u)<", profile_text(stacks, frame->name),
                      profile_text(stacks, frame->file), frame->line, frame->kind);
    }
}

static void print_row(struct buffer *text, const struct sample_log *log,
                      const struct sample_row *row) {
    const struct profile *stacks = sample_log_stacks(log);
    struct log_tables tables = sample_log_tables(log);
    buffer_printf(text, "row %u %" PRId64 "+%" PRId64 " weight %" PRIu64 " state %u flags %u ",
                  row->event, row->time, row->duration, row->weight, row->state, row->flags);
    print_path(text, stacks, row->stack);
    print_path(text, stacks, row->labels);
    for (int i = 0; i < 2; i++) {
        const struct log_thread *thread = &tables.threads[i ? row->peer : row->thread];
        buffer_printf(text, " thread %s %" PRIu64 " %d", profile_text(stacks, thread->name),
                      thread->id, thread->is_virtual);
    }
    const struct log_span *span = &tables.spans[row->span];
    buffer_printf(text, " span %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 "\n", span->trace.high,
                  span->trace.low, span->id, span->request);
}

static void print_tables(struct buffer *text, const struct sample_log *log) {
    const struct profile *stacks = sample_log_stacks(log);
    struct log_tables tables = sample_log_tables(log);
    for (size_t i = 0; i < tables.row_count; i++)
        print_row(text, log, &tables.rows[i]);
    for (size_t i = 0; i < tables.request_count; i++) {
        const struct log_request *request = &tables.requests[i];
        buffer_printf(text,
                      "request %s %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRId64 "+%" PRId64 "\n",
                      profile_text(stacks, request->name), request->trace.high, request->trace.low,
                      request->id, request->start, request->duration);
    }
    for (size_t i = 0; i < tables.duration_count_count; i++) {
        const struct log_duration_count *count = &tables.duration_counts[i];
        buffer_printf(text, "durations %s %u %" PRIu64 " %" PRId64 "\n",
                      profile_text(stacks, count->name), count->bucket, count->count,
                      count->total_duration);
    }
    for (size_t i = 0; i < tables.reading_count; i++) {
        const struct process_reading *at = &tables.readings[i];
        buffer_printf(text,
                      "reading %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64
                      "\n",
                      at->time, at->span, at->cpu_time, at->throttled, at->resident, at->heap_used);
    }
}

static int compare_lines(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

char *log_text(const struct sample_log *log) {
    struct sample_log *closed = sample_log_copy(log);
    assert_non_null(closed);
    struct log_tables tables = sample_log_tables(closed);
    struct buffer text = {0}, unsorted = {0};
    struct spelling spelling = tables.spelling;
    buffer_printf(&text, "times %d spelling %d%d%d%d\n", tables.has_times, spelling.threads,
                  spelling.lines, spelling.annotate, spelling.no_native);
    struct metadata shared = *profile_metadata(sample_log_stacks(closed));
    shared.recovered = 0;
    metadata_format(&shared, &text);
    for (size_t event = 0; event < tables.event_count; event++) {
        buffer_printf(&text, "traits %u\n", tables.events[event].traits);
        metadata_format(&tables.events[event].metadata, &text);
    }
    print_tables(&unsorted, closed);
    char **lines = calloc(unsorted.size + 1, sizeof *lines);
    size_t count = 0;
    for (char *rest = unsorted.data; rest && *rest;)
        lines[count++] = strsep(&rest, "\n");
    qsort(lines, count, sizeof *lines, compare_lines);
    for (size_t i = 0; i < count; i++)
        buffer_printf(&text, "%s\n", lines[i]);
    free(lines);
    buffer_free(&unsorted);
    sample_log_destroy(closed);
    return text.data;
}

void assert_same_log(const struct sample_log *log, const struct sample_log *expected) {
    assert_non_null(log);
    char *text = log_text(log), *expected_text = log_text(expected);
    assert_string_equal(text, expected_text);
    free(text);
    free(expected_text);
}
