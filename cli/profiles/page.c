#include "cli/profiles/page.h"

#include "cli/report.h"
#include "output/atomic_file.h"
#include "output/html/recording.h"

#include <errno.h>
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
};

static bool add_part(void *context, struct part *part, struct error *error) {
    struct gathering *gathering = context;
    struct html_log log = {part->log, part->rows, part->row_count, part->spelling, {0}};
    for (size_t id = 0; id < part->tables.event_count; id++)
        if (part->events[id].is_taken)
            log.events[id] = &part->events[id].metadata;
    return html_recording_add(gathering->recording, &log, error);
}

static const char *opening_event(const struct selection *selection) {
    bool is_about_waits = selection->needed_by[NEED_STATES] || selection->needed_by[NEED_WAITS];
    return selection->event ? selection->event : is_about_waits ? "wall" : NULL;
}

enum query_result write_recording_page(struct query query) {
    const struct selection *selection = query.selection;
    struct gathering gathering = {html_recording_create(opening_event(selection), 0)};
    query.mode = QUERY_COPY;
    query.visitor = (struct query_visitor){.visit = add_part, .context = &gathering};
    struct totals totals;
    enum query_result result = QUERY_FAILED;
    if (gathering.recording)
        result = query_run(&query, &totals);
    else
        report("out of memory");
    struct html_page page = {.title = arguments_value(selection->arguments, "title")};
    if (result != QUERY_FAILED &&
        !write_with_notes(page, gathering.recording, selection, result, query.output))
        result = QUERY_FAILED;
    html_recording_destroy(gathering.recording);
    return result;
}
