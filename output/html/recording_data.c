/* Writes a recording as the JSON object that page/data.js describes, piece by piece. */
#include "output/html/tables.h"

#include "output/html/encoding.h"
#include "output/html/template.h"
#include "support/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    PIECE_SIZE = 1 << 15,
    ROW_FIELDS = 9,
};

struct output {
    struct buffer text;
    struct sink *sink;
};

static void flush_from(struct output *out, size_t size) {
    if (out->text.failed)
        sink_fail(out->sink, ENOMEM);
    if (out->text.size >= size) {
        sink_write(out->sink, out->text.data, out->text.size);
        buffer_truncate(&out->text, 0);
    }
}

static void pack(struct output *out, const uint64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        html_pack_number(&out->text, numbers[i]);
    flush_from(out, PIECE_SIZE);
}

#define PACK(out, ...) pack(out, (uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__})))

static void open_field(struct output *out, const char *key, char opening) {
    html_append_key(&out->text, key);
    buffer_append_byte(&out->text, (unsigned char)opening);
}

static uint64_t micros(int64_t time) {
    return (uint64_t)later(time, 0) / 1000;
}

static int by_event_and_time(const void *left, const void *right) {
    const struct page_row *a = left, *b = right;
    return a->event != b->event ? a->event - b->event : (a->time > b->time) - (a->time < b->time);
}

/* A row is its distance in time from the one before, a bit for each field that differs, and those.
 */
static void write_rows(struct output *out, const struct page_row *rows, size_t count) {
    uint64_t before[ROW_FIELDS] = {0}, time = 0;
    for (const struct page_row *row = rows; row < rows + count; row++) {
        const uint64_t fields[ROW_FIELDS] = {
            row->stack,   row->thread,
            row->weight,  micros(row->time + row->duration) - micros(row->time),
            row->request, row->state | (unsigned)row->flags << 4,
            row->labels,  row->peer,
            row->lead};
        uint64_t numbers[2 + ROW_FIELDS] = {micros(row->time) - time, 0};
        size_t used = 2;
        for (unsigned field = 0; field < ROW_FIELDS; field++)
            if (fields[field] != before[field]) {
                numbers[1] |= 1u << field;
                numbers[used++] = before[field] = fields[field];
            }
        time += numbers[0];
        pack(out, numbers, used);
    }
}

static void write_events(struct output *out, struct html_recording *recording) {
    struct buffer *text = &out->text;
    if (recording->row_count > 1)
        qsort(recording->rows, recording->row_count, sizeof *recording->rows, by_event_and_time);
    open_field(out, "events", '[');
    for (size_t id = 0, first = 0, end = 0; id < recording->event_count; id++, first = end) {
        const struct page_event *event = recording->events[id];
        while (end < recording->row_count && recording->rows[end].event == id)
            end++;
        buffer_printf(text, "%s{\"traits\":%u,\"rowCount\":%zu,\"hasUnknownHealth\":%d",
                      id ? "," : "", event->traits, end - first, event->has_unknown_health);
        html_append_text_field(text, "name", event->name);
        html_append_factor_field(text, "countPerSample",
                                 event->weight > 0 ? event->variance / event->weight : 1);
        html_append_key(text, "metadata");
        html_append_metadata(text, &event->metadata);
        open_field(out, "rows", '"');
        if (end > first)
            write_rows(out, recording->rows + first, end - first);
        buffer_append_text(text, "\"}");
    }
    buffer_append_byte(text, ']');
}

static void write_stacks(struct output *out, const struct profile *stacks) {
    open_field(out, "texts", '[');
    for (uint32_t id = 0; id < profile_text_count(stacks); id++) {
        buffer_append_text(&out->text, id ? ",\n" : "");
        html_append_string(&out->text, profile_text(stacks, id));
        flush_from(out, PIECE_SIZE);
    }
    buffer_append_byte(&out->text, ']');
    open_field(out, "frames", '"');
    for (uint32_t id = 0; id < profile_frame_count(stacks); id++) {
        const struct profile_frame *frame = &profile_frames(stacks)[id];
        PACK(out, frame->name, frame->kind, frame->line);
    }
    buffer_append_byte(&out->text, '"');
    open_field(out, "nodes", '"');
    for (uint32_t id = 1; id < profile_node_count(stacks); id++)
        PACK(out, id - profile_nodes(stacks)[id].parent, profile_nodes(stacks)[id].frame);
    buffer_append_byte(&out->text, '"');
}

static void write_threads(struct output *out, const struct sample_log *ids) {
    struct log_tables tables = sample_log_tables(ids);
    open_field(out, "threads", '[');
    buffer_append_text(&out->text, "[\"\",0,0]");
    for (size_t id = 1; id < tables.thread_count; id++) {
        const struct log_thread *thread = &tables.threads[id];
        buffer_append_text(&out->text, ",[");
        html_append_string(&out->text, profile_text(sample_log_stacks(ids), thread->name));
        buffer_printf(&out->text, ",%" PRIu64 ",%d]", thread->id, thread->is_virtual);
        flush_from(out, PIECE_SIZE);
    }
    buffer_append_byte(&out->text, ']');
}

static void append_trace(struct buffer *text, struct trace_id trace) {
    buffer_printf(text, "%016" PRIx64 "%016" PRIx64, trace.high, trace.low);
}

static void write_requests(struct output *out, const struct html_recording *recording) {
    struct log_tables subjects = sample_log_tables(recording->subjects.ids);
    open_field(out, "requests", '"');
    for (size_t id = 1; id < subjects.span_count; id++) {
        const struct page_request *request = &recording->subjects.requests[id];
        PACK(out, request->name, micros(request->start - recording->start),
             micros(recording->start - request->start), (uint64_t)request->duration);
    }
    buffer_append_byte(&out->text, '"');
    open_field(out, "traces", '"');
    for (size_t id = 1; id < subjects.span_count; id++) {
        append_trace(&out->text, subjects.spans[id].trace);
        flush_from(out, PIECE_SIZE);
    }
    buffer_append_byte(&out->text, '"');
    struct log_tables shared = sample_log_tables(recording->shared);
    open_field(out, "durations", '"');
    for (size_t i = 0; i < shared.duration_count_count; i++) {
        const struct log_duration_count *count = &shared.duration_counts[i];
        PACK(out, count->name, (uint64_t)duration_bucket_start(count->bucket), count->count,
             (uint64_t)later(count->total_duration, 0) / larger(count->count, 1));
    }
    buffer_append_byte(&out->text, '"');
    open_field(out, "answers", '[');
    if (recording->answers.size > 0) {
        buffer_append(&out->text, recording->answers.data, recording->answers.size);
        buffer_append_text(&out->text, "]}");
    }
    buffer_append_byte(&out->text, ']');
}

static void write_windows(struct output *out, const struct html_recording *recording) {
    open_field(out, "windows", '"');
    for (size_t i = 0; i < recording->window_count; i++) {
        const struct page_window *window = &recording->windows[i];
        PACK(out, micros(window->start), micros(window->end), window->process, window->events,
             window->has_times);
    }
    buffer_append_byte(&out->text, '"');
    open_field(out, "readings", '"');
    for (size_t i = 0; i < recording->reading_count; i++) {
        const struct process_reading *reading = &recording->readings[i];
        PACK(out, micros(reading->time), micros(reading->span),
             reading->cpu_time < 0 ? 0 : micros(reading->cpu_time) + 1,
             reading->throttled < 0 ? 0 : micros(reading->throttled) + 1,
             reading->heap_used < 0 ? 0 : (uint64_t)reading->heap_used + 1);
    }
    buffer_append_byte(&out->text, '"');
}

static void append_group(struct buffer *text, const char *key, struct html_group group) {
    html_append_key(text, key);
    buffer_printf(text, "{\"count\":%" PRIu64 ",\"from\":%" PRId64 ",\"to\":%" PRId64 "}",
                  group.count, group.from, group.to);
}

void html_recording_add_answer(struct html_recording *recording, const char *name,
                               const char *summary, struct html_group slow,
                               struct html_group typical) {
    struct buffer *text = &recording->answers;
    buffer_append_text(text, text->size > 0 ? "]},{\"name\":" : "{\"name\":");
    html_append_string(text, name);
    html_append_text_field(text, "summary", summary);
    append_group(text, "slow", slow);
    append_group(text, "typical", typical);
    buffer_append_text(text, ",\"causes\":[");
}

void html_recording_add_cause(struct html_recording *recording, const struct html_cause *cause) {
    struct buffer *text = &recording->answers;
    bool is_first = text->size > 0 && text->data[text->size - 1] == '[';
    buffer_printf(text, "%s{\"extra\":%" PRId64, is_first ? "" : ",", cause->extra);
    html_append_text_field(text, "text", cause->text);
    html_append_text_field(text, "evidence", cause->evidence);
    buffer_append_text(text, ",\"trace\":\"");
    if (cause->example.high || cause->example.low)
        append_trace(text, cause->example);
    buffer_append_text(text, "\"}");
}

bool html_recording_write(struct html_recording *recording, const struct html_page *page,
                          struct sink *sink) {
    steps_finish(recording);
    if (recording->has_failed || recording->answers.failed)
        return sink_fail(sink, ENOMEM);
    struct output out = {.sink = sink};
    struct spelling spelling = recording->spelling;
    sink_write(sink, html_template_head, strlen(html_template_head));
    html_append_heading(&out.text, page);
    buffer_printf(&out.text,
                  ",\"recording\":{\"start\":%" PRIu64 ",\"step\":%" PRIu64
                  ",\"levelStep\":%" PRIu64 ",\"hasPools\":%d,"
                  "\"spelling\":{\"threads\":%d,\"lines\":%d,\"tiers\":%d,\"native\":%d}",
                  micros(recording->start), micros(recording->step), micros(recording->level_step),
                  steps_have_pools(recording), spelling.threads, spelling.lines, spelling.annotate,
                  !spelling.no_native);
    html_append_text_field(&out.text, "opening", recording->opening);
    write_events(&out, recording);
    write_stacks(&out, sample_log_stacks(recording->shared));
    write_threads(&out, recording->subjects.ids);
    write_requests(&out, recording);
    write_windows(&out, recording);
    buffer_append_text(&out.text, "}}");
    flush_from(&out, 1);
    buffer_free(&out.text);
    return sink_write(sink, html_template_tail, strlen(html_template_tail));
}
