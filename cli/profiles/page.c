#include "cli/profiles/page.h"

#include "cli/profiles/requests/wording.h"
#include "cli/report.h"
#include "output/atomic_file.h"
#include "output/html/recording.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The page shows the recording, if there is one, and otherwise its own profiles. */
static void write_to(struct sink *sink, const struct html_page *page,
                     struct html_recording *recording) {
    struct buffer html = {0};
    if (recording)
        html_recording_write(recording, page, sink);
    else if (html_write(page, &html, NULL))
        sink_write(sink, html.data, html.size);
    else
        sink_fail(sink, ENOMEM);
    buffer_free(&html);
}

static bool write_file(const struct html_page *page, struct html_recording *recording,
                       const char *path, struct error *error) {
    if (strcmp(path, "-") == 0) {
        struct sink sink = sink_to_descriptor(STDOUT_FILENO);
        fflush(stdout); /* main() checks the stream. */
        write_to(&sink, page, recording);
        return !sink.failure ||
               fail(error, "cannot write to standard output: %s", strerror(sink.failure));
    }
    struct atomic_file file;
    if (!atomic_file_open(&file, path, error))
        return false;
    write_to(&file.sink, page, recording);
    return atomic_file_commit(&file, error);
}

static bool write_with_notes(struct html_page page, struct html_recording *recording,
                             const struct selection *selection, enum query_result result,
                             const char *path) {
    const char *notes[2];
    struct buffer filters = {0};
    page.notes = notes;
    if (selection_has_filters(selection)) {
        buffer_append_text(&filters, "Filtered with");
        selection_describe_filters(selection, &filters);
        notes[page.note_count++] = filters.failed ? "Filtered" : filters.data;
    }
    if (result == QUERY_PARTIAL)
        notes[page.note_count++] = "Some of the input could not be read, and is missing here.";
    struct error error;
    bool is_written = write_file(&page, recording, path, &error);
    if (!is_written)
        report("%s", error.text);
    buffer_free(&filters);
    return is_written;
}

bool write_page(struct html_page page, const struct selection *selection, enum query_result result,
                const char *path) {
    return write_with_notes(page, NULL, selection, result, path);
}

struct gathering {
    struct html_recording *recording;
    struct why *why; /* NULL if the page gets no answers */
};

static bool add_part(void *context, struct part *part, struct error *error) {
    struct gathering *gathering = context;
    struct html_log log = {part->log, part->rows, part->row_count, part->spelling, {0}};
    for (size_t id = 0; id < part->tables.event_count; id++)
        if (part->events[id].is_taken)
            log.events[id] = &part->events[id].metadata;
    return html_recording_add(gathering->recording, &log, error) &&
           (!gathering->why || why_add(gathering->why, part, error));
}

/* The words of one line of an answer. */
struct words {
    struct buffer text, evidence;
};

static const char *text_in(const struct buffer *buffer) {
    return buffer->size > 0 ? buffer->data : "";
}

static void add_line(struct html_recording *recording, struct words *words, int64_t extra,
                     struct trace_id example) {
    if (words->text.size > 0)
        html_recording_add_cause(
            recording,
            &(struct html_cause){extra, text_in(&words->text), text_in(&words->evidence), example});
    words->text.size = words->evidence.size = 0;
}

static struct html_group group_of(struct request_group group) {
    return (struct html_group){group.count, group.from, group.to};
}

static void add_answer(struct html_recording *recording, const struct why_findings *findings,
                       const struct answer *answer, struct words *words) {
    word_groups(&words->text, answer);
    buffer_append_byte(&words->text, '.');
    html_recording_add_answer(recording, answer->name, text_in(&words->text),
                              group_of(answer->slow), group_of(answer->typical));
    words->text.size = 0;
    word_verdict(&words->text, answer, findings);
    add_line(recording, words, 0, (struct trace_id){0});
    for (size_t i = 0; i < answer->cause_count + answer->ordinary_count; i++) {
        const struct cause *cause = &answer->causes[i];
        bool is_ordinary = i >= answer->cause_count;
        buffer_append_text(&words->text, is_ordinary ? "ordinary variation: " : "");
        word_whereabouts(&words->text, &cause->where);
        if (cause->holder_thread) {
            buffer_append_text(&words->text, ", ");
            word_holder(&words->text, cause->holder_thread, &cause->holder);
        }
        if (!is_ordinary)
            word_evidence(&words->evidence, answer, cause);
        add_line(recording, words, cause->extra,
                 is_ordinary ? (struct trace_id){0} : cause->traces[0]);
    }
    int64_t rest = answer->unseen + later(answer->scattered, 0);
    if (rest > 0 && rest >= (answer->slow.mean - answer->typical.mean) / 50)
        buffer_append_text(&words->text, "unexplained");
    add_line(recording, words, rest, (struct trace_id){0});
}

static bool add_answers(struct html_recording *recording, struct why *why) {
    const struct why_findings *findings = why_conclude(why);
    struct words words = {0};
    for (size_t i = 0; findings && i < findings->answer_count; i++)
        add_answer(recording, findings, &findings->answers[i], &words);
    bool is_whole = findings && !words.text.failed && !words.evidence.failed;
    buffer_free(&words.text);
    buffer_free(&words.evidence);
    return is_whole;
}

static const char *opening_event(const struct selection *selection) {
    bool is_about_waits = selection->needed_by[NEED_STATES] || selection->needed_by[NEED_WAITS];
    return selection->event ? selection->event : is_about_waits ? "wall" : NULL;
}

enum query_result write_recording_page(struct query query) {
    const struct selection *selection = query.selection;
    /* What leaves out some of a request's rows would give a wrong answer. */
    query.wants_requests = !selection_has_filters(selection) && !selection->event;
    struct gathering gathering = {html_recording_create(opening_event(selection), 0),
                                  query.wants_requests ? why_create(selection) : NULL};
    query.mode = QUERY_COPY;
    query.visitor = (struct query_visitor){.visit = add_part, .context = &gathering};
    struct totals totals;
    bool has_memory = gathering.recording && (gathering.why || !query.wants_requests);
    enum query_result result = has_memory ? query_run(&query, &totals) : QUERY_FAILED;
    if (result != QUERY_FAILED && gathering.why)
        has_memory = add_answers(gathering.recording, gathering.why);
    why_destroy(gathering.why);
    if (!has_memory) {
        report("out of memory");
        result = QUERY_FAILED;
    }
    struct html_page page = {.title = arguments_value(selection->arguments, "title")};
    if (result != QUERY_FAILED &&
        !write_with_notes(page, gathering.recording, selection, result, query.output))
        result = QUERY_FAILED;
    html_recording_destroy(gathering.recording);
    return result;
}

static int by_id(const void *first, const void *second) {
    const struct log_request *a = first, *b = second;
    return a->id != b->id ? (a->id > b->id) - (a->id < b->id)
                          : memcmp(&a->trace, &b->trace, sizeof a->trace);
}

static bool find_own_requests(struct part *part) {
    const struct log_tables *tables = &part->tables;
    struct log_request *sorted = calloc(tables->request_count + 1, sizeof *sorted);
    part->requests = calloc(tables->span_count, sizeof *part->requests);
    bool has_memory = sorted && part->requests;
    if (has_memory && tables->request_count > 0) {
        memcpy(sorted, tables->requests, tables->request_count * sizeof *sorted);
        qsort(sorted, tables->request_count, sizeof *sorted, by_id);
        for (size_t id = 1; id < tables->span_count; id++) {
            struct log_request key = {tables->spans[id].trace, .id = tables->spans[id].request};
            const struct log_request *found =
                bsearch(&key, sorted, tables->request_count, sizeof key, by_id);
            if (found)
                part->requests[id] = *found;
        }
    }
    free(sorted);
    return has_memory;
}

static bool add_whole_log(struct gathering *gathering, const struct sample_log *log,
                          struct error *error) {
    struct sample_log *copy = sample_log_copy(log);
    struct part *part = copy ? part_create(copy, "", (struct spelling){0}) : NULL;
    for (size_t id = 0; part && id < part->tables.event_count; id++)
        part->events[id].is_taken = true;
    bool is_added = part && part_cut(part, (struct time_range){0, INT64_MAX}) &&
                    find_own_requests(part) && add_part(gathering, part, error);
    part_release(part);
    return is_added;
}

bool write_page_of_logs(struct sample_log *const *logs, size_t count, const char *event,
                        struct sink *sink) {
    struct selection selection = {.arguments = &(struct arguments){0}};
    struct gathering gathering = {html_recording_create(event, 0), why_create(&selection)};
    struct error error = {"out of memory"};
    bool is_whole = gathering.recording && gathering.why;
    for (size_t i = 0; is_whole && i < count; i++)
        is_whole = add_whole_log(&gathering, logs[i], &error);
    if (is_whole && add_answers(gathering.recording, gathering.why))
        html_recording_write(gathering.recording, &(struct html_page){0}, sink);
    else
        sink_fail(sink, error_is_out_of_memory(&error) ? ENOMEM : EINVAL);
    why_destroy(gathering.why);
    html_recording_destroy(gathering.recording);
    return !sink->failure;
}
