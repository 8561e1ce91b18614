#include "cli/jvm/conversion.h"

#include "cli/profiles/page.h"
#include "output/log_writer.h"
#include "output/reader.h"
#include "output/samples/fold.h"
#include "support/clock.h"
#include "support/units.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One event over all of the JVMs. */
struct event_total {
    char name[WINDOW_EVENT_SIZE];
    bool has_own_file;
    struct metadata metadata;
};

struct converter {
    const struct conversion *conversion;
    struct buffer *pieces;
    struct buffer notes; /* pieces too, which follow the files */
    struct sample_log **logs;
    size_t log_count, log_capacity;
    struct event_total events[LOG_MOST_EVENTS];
    size_t event_count;
    bool has_times;
};

/* Says each thing once, though it may hold for several events. */
PRINTF_LIKE(3, 4)
static void tell(struct converter *converter, enum piece_kind kind, const char *format, ...) {
    char text[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    struct buffer *notes = &converter->notes;
    struct piece piece = {.kind = kind, .size = strlen(text) + 1};
    if (notes->size > 0 && memmem(notes->data, notes->size, text, piece.size))
        return;
    buffer_append(notes, &piece, sizeof piece);
    buffer_append(notes, text, piece.size);
}

static void tell_health(struct converter *converter, const struct metadata *metadata) {
    if (metadata->samples == 0 && metadata_duration(metadata) >= SECOND &&
        strcmp(metadata->event, "cpu") == 0)
        tell(converter, PIECE_NOTE, "the JVM was idle; -e wall shows what it waits for");
    if (metadata->dropped > 0)
        tell(converter, PIECE_NOTE, "%s more %s samples had to be dropped",
             format_count(metadata->dropped).text, metadata->event);
    if (metadata->recovered > 0)
        tell(converter, PIECE_NOTE,
             "the JVM did not finish the recording, so its last second may be missing");
    if (metadata->bias[0])
        tell(converter, PIECE_NOTE, "note: %s", metadata->bias);
    const char *key;
    const char *value;
    for (size_t cursor = 0; metadata_next_other(metadata, &cursor, &key, &value);)
        if (strncmp(key, "notice.", strlen("notice.")) == 0)
            tell(converter, PIECE_NOTE, "note: %s", value);
}

static bool keep_log(void *context, struct sample_log *log, struct error *error) {
    struct converter *converter = context;
    if (!array_reserve(&converter->logs, &converter->log_capacity, converter->log_count + 1,
                       sizeof(struct sample_log *))) {
        sample_log_destroy(log);
        return fail(error, "out of memory");
    }
    converter->logs[converter->log_count++] = log;
    converter->has_times |= sample_log_tables(log).has_times;
    return true;
}

static void read_log(struct converter *converter, const struct window_bytes *window) {
    struct reading reading = {.name = window->name.text,
                              .descriptor = -1,
                              .bytes = window->content.data,
                              .size = window->content.size,
                              .take_log = keep_log,
                              .context = converter};
    struct error error;
    if (!log_read(&reading, &error))
        tell(converter, PIECE_FAILURE, "%s", error.text);
}

static bool has_event(const struct converter *converter, const char *name, size_t size) {
    for (size_t i = 0; i < converter->event_count; i++)
        if (strncmp(converter->events[i].name, name, size) == 0 &&
            strlen(converter->events[i].name) == size)
            return true;
    return false;
}

/* Adds the event to the list, if any log has it and the list does not. */
static void total_event(struct converter *converter, const char *name) {
    if (!*name || strlen(name) >= WINDOW_EVENT_SIZE || has_event(converter, name, strlen(name)) ||
        converter->event_count == COUNT_OF(converter->events))
        return;
    struct event_total *total = &converter->events[converter->event_count];
    for (size_t i = 0; i < converter->log_count; i++) {
        const struct sample_log *log = converter->logs[i];
        int event = sample_log_find_event(log, name);
        struct metadata metadata;
        if (event < 0 || !fold_metadata(log, (unsigned)event, &metadata))
            continue;
        metadata_merge(&total->metadata, &metadata);
        total->has_own_file = !(sample_log_tables(log).events[event].traits & TRAIT_DETAIL_ONLY);
    }
    memcpy(total->name, name, strlen(name) + 1);
    converter->event_count += total->metadata.merged > 0;
}

static void total_events(struct converter *converter) {
    /* The order in which they claim the output's own name. Any others follow, as the agent has
     * them. */
    static const char *const first_events[] = {"cpu", "wall", "alloc", "live", "lock"};
    for (size_t i = 0; i < COUNT_OF(first_events); i++)
        total_event(converter, first_events[i]);
    for (size_t i = 0; i < converter->log_count; i++) {
        struct log_tables tables = sample_log_tables(converter->logs[i]);
        for (size_t event = 0; event < tables.event_count; event++)
            total_event(converter, tables.events[event].metadata.event);
    }
}

/* "300 cpu, 20 lock samples over 3 s in 2 JVMs" */
static void summarize(const struct event_total *events, size_t count, struct piece *piece) {
    struct buffer text = {0};
    for (size_t i = 0; i < count; i++)
        if (events[i].has_own_file || i == 0)
            buffer_printf(&text, "%s%s %s", i ? ", " : "",
                          format_count(events[i].metadata.samples).text, events[i].name);
    buffer_printf(&text, " samples over %s",
                  format_time(metadata_duration(&events->metadata)).text);
    if (events->metadata.merged > 1)
        buffer_printf(&text, " in %s JVMs", format_count(events->metadata.merged).text);
    snprintf(piece->summary, sizeof piece->summary, "%s", text.failed ? "" : text.data);
    buffer_free(&text);
}

/* A page gets the answers of `why`, which a log's own writer cannot give. */
static bool write_logs(const struct converter *converter, enum profile_format format,
                       const char *event, struct sink *sink) {
    if (format == FORMAT_HTML)
        return write_page_of_logs(converter->logs, converter->log_count, event, sink);
    struct log_writer *writer = log_writer_create(format, event, sink);
    for (size_t i = 0; i < converter->log_count; i++)
        log_writer_add(writer, converter->logs[i]);
    return log_writer_finish(writer);
}

/* The one way to every format. One that holds every event takes no notice of `event`. */
static void add_file(struct converter *converter, enum piece_kind kind, enum profile_format format,
                     const struct event_total *event) {
    struct buffer *pieces = converter->pieces;
    struct piece piece = {.kind = kind};
    memcpy(piece.event, event->name, sizeof piece.event);
    if (format_holds_every_event(format))
        summarize(converter->events, converter->event_count, &piece);
    else
        summarize(event, 1, &piece);
    size_t start = pieces->size;
    buffer_append(pieces, &piece, sizeof piece);
    struct sink sink = sink_to_buffer(pieces);
    if (!write_logs(converter, format, event->name, &sink)) {
        buffer_truncate(pieces, start);
        tell(converter, PIECE_LOSS, "cannot make the %s profile: %s", event->name,
             strerror(sink.failure));
    } else if (!pieces->failed) {
        piece.size = pieces->size - start - sizeof piece;
        memcpy(pieces->data + start, &piece, sizeof piece);
    }
}

static void add_files(struct converter *converter) {
    const struct conversion *conversion = converter->conversion;
    const struct event_total *events = converter->events;
    if (conversion->wants_samples_too && converter->has_times)
        add_file(converter, PIECE_SAMPLES, FORMAT_SAMPLES, events);
    add_file(converter, PIECE_OUTPUT, conversion->format, events);
    bool holds_every_event = format_holds_every_event(conversion->format);
    for (size_t i = 0; i < converter->event_count; i++) {
        if (i > 0 && events[i].has_own_file && !holds_every_event)
            add_file(converter, PIECE_EVENT_FILE, conversion->other_format, &events[i]);
        tell_health(converter, &events[i].metadata);
    }
    if (holds_every_event && !converter->has_times)
        tell(converter, PIECE_NOTE,
             "note: the file has only sums, and no times: the agent in that JVM is an older "
             "version, or was given times=false");
}

static void convert(struct converter *converter) {
    const struct conversion *conversion = converter->conversion;
    for (size_t i = 0; i < conversion->window_count; i++)
        read_log(converter, &conversion->windows[i]);
    total_events(converter);
    if (converter->event_count == 0) {
        tell(converter, PIECE_FAILURE,
             "nothing was recorded: no JVM ran with the agent for long enough");
        return;
    }
    add_files(converter);
    for (const char *at = conversion->wanted_events; at && *at; at += strcspn(at, ",") + 1)
        if (!has_event(converter, at, strcspn(at, ",")))
            tell(converter, PIECE_FAILURE, "the event %.*s was not recorded", (int)strcspn(at, ","),
                 at);
}

void convert_windows(const void *input, struct buffer *pieces) {
    struct converter *converter = calloc(1, sizeof *converter);
    if (!converter) {
        pieces->failed = true;
        return;
    }
    converter->conversion = input;
    converter->pieces = pieces;
    convert(converter);
    buffer_append(pieces, converter->notes.data, converter->notes.size);
    pieces->failed |= converter->notes.failed;
    for (size_t i = 0; i < converter->log_count; i++)
        sample_log_destroy(converter->logs[i]);
    buffer_free(&converter->notes);
    free(converter->logs);
    free(converter);
}
