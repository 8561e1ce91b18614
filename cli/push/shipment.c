#include "cli/push/shipment.h"

#include "cli/push/otlp_shipment.h"
#include "cli/push/series.h"
#include "cli/report.h"
#include "output/collapsed.h"
#include "output/pprof.h"
#include "output/reader.h"
#include "output/samples/span_labels.h"
#include "output/window/journal.h"
#include "support/clock.h"
#include "support/units.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LONGEST_WINDOW (SECOND * 60 * 30)

/* Goes through the bytes of the file that an agent would recover from this journal. The stacks
 * then come in that file's order, so a window that was half sent can go on from either. */
static enum shipment_result read_journal(struct profile *profile, int file, const char *name,
                                         const char *event, struct error *error) {
    if (!window_writer_is_dead(file))
        return SHIPMENT_NONE;
    struct journal_summary summary;
    struct error cause;
    struct profile *journal = journal_read_event(file, event, &summary, &cause);
    if (!journal) {
        fail(error, "%s: %s", name, cause.text);
        return SHIPMENT_UNREADABLE;
    }
    if (summary.damaged)
        report("%s is damaged, and only its first part can be read", name);
    struct buffer bytes = {0};
    struct sink sink = sink_to_buffer(&bytes);
    enum shipment_result result = SHIPMENT_UNREADABLE;
    if (summary.checkpoints == 0)
        result = SHIPMENT_NONE;
    else if (!collapsed_write_gzip(journal, &sink))
        fail(error, "%s: out of memory", name);
    else if (profile_read_bytes(profile, bytes.data, bytes.size, name, error))
        result = SHIPMENT_READY;
    buffer_free(&bytes);
    profile_destroy(journal);
    return result;
}

/* The name stands in for metadata that was lost, as by packing the file anew. */
static void complete_metadata(struct metadata *metadata, const struct window_id *id) {
    if (metadata->start == 0)
        metadata->start = id->start;
    if (metadata->pid == 0)
        metadata->pid = id->pid;
    if (!*metadata->host)
        metadata_set(metadata, "host", id->host);
    if (!*metadata->event)
        metadata_set(metadata, "event", id->event);
    metadata_set(metadata, "instance", id->instance);
}

static void override(struct metadata *metadata, const struct metadata *overrides) {
    const char *key, *value;
    if (*overrides->service)
        metadata_set(metadata, "service", overrides->service);
    for (size_t cursor = 0; metadata_next_tag(overrides, &cursor, &key, &value);)
        if (!metadata_set_tag(metadata, key, value))
            report("the window's own tags leave no room for the tag %s", key);
}

/* Bare counts would be shown as CPU time. A counted event has no unit either, but a period. */
static bool has_known_type(const struct metadata *metadata, const char *name, struct error *error) {
    return metadata->unit != UNIT_UNKNOWN || metadata->interval > 0 ||
           strcmp(metadata->event, "cpu") == 0 ||
           fail(error, "%s has lost its metadata, so its unit is unknown", name);
}

/* Pyroscope refuses a profile that starts over an hour ago, and files each under its start alone.
 * So a long window goes as if it began just before its end. */
static void keep_recent(struct metadata *metadata) {
    static bool has_told;
    if (metadata->end - metadata->start <= LONGEST_WINDOW)
        return;
    if (!has_told)
        report(
            "windows of over %s are filed under their last minute, as Pyroscope refuses old ones",
            format_time(LONGEST_WINDOW).text);
    has_told = true;
    metadata->duration = metadata_duration(metadata);
    metadata->start = metadata->end - 60 * SECOND;
}

enum shipment_result shipment_load_sums(struct shipment *shipment, const char *folder,
                                        struct window_entry *entry, struct error *error) {
    int file = window_open(folder, entry, error);
    if (file < 0)
        return file == WINDOW_OPEN_GONE ? SHIPMENT_NONE : SHIPMENT_UNREADABLE;
    struct window_name name = window_name(&entry->id, entry->file);
    enum shipment_result result = SHIPMENT_UNREADABLE;
    struct profile *profile = shipment->profile = profile_create();
    if (!profile)
        fail(error, "%s: out of memory", name.text);
    else if (entry->file == WINDOW_JOURNAL)
        result = read_journal(profile, file, name.text, entry->id.event, error);
    else if (profile_read(profile, file, name.text, error))
        result = SHIPMENT_READY;
    close(file);
    if (result != SHIPMENT_READY)
        return result;
    complete_metadata(profile_metadata(profile), &entry->id);
    return has_known_type(profile_metadata(profile), name.text, error) ? SHIPMENT_READY
                                                                       : SHIPMENT_UNREADABLE;
}

bool shipment_list(enum protocol protocol, struct window_list *list, const char *folder,
                   struct error *error) {
    return protocol == PROTOCOL_PYROSCOPE ? window_list_read(list, folder, error)
                                          : window_list_read_logs(list, folder, error);
}

static bool take_labelled(void *context, struct sample_log *log, struct error *error) {
    (void)error;
    struct shipment *shipment = context;
    int event = sample_log_find_event(log, profile_metadata(shipment->profile)->event);
    struct profile *labelled =
        event >= 0 && sample_log_tables(log).span_count > 1 ? profile_create() : NULL;
    if (labelled && span_labels_fold(labelled, log, (unsigned)event) &&
        profile_total(labelled) == profile_total(shipment->profile)) {
        *profile_metadata(labelled) = *profile_metadata(shipment->profile);
        struct profile *plain = shipment->profile;
        shipment->profile = labelled;
        labelled = plain;
    }
    profile_destroy(labelled);
    sample_log_destroy(log);
    return true;
}

/* Only the window's samples know their requests. Without them its sums go as they are. */
static void label_spans(struct shipment *shipment, const char *folder, struct window_entry entry) {
    struct error error;
    entry.file = WINDOW_SAMPLES;
    *entry.id.event = '\0';
    int file = window_open(folder, &entry, &error);
    struct window_name name = window_name(&entry.id, entry.file);
    struct reading reading = {
        .name = name.text, .descriptor = file, .take_log = take_labelled, .context = shipment};
    if (file == WINDOW_OPEN_FAILED || (file >= 0 && !log_read(&reading, &error)))
        report("%s; the window is sent without its spans", error.text);
    if (file >= 0)
        close(file);
}

enum shipment_result shipment_load(struct shipment *shipment, const char *folder,
                                   struct window_entry *entry, struct error *error) {
    if (shipment->protocol != PROTOCOL_PYROSCOPE)
        return otlp_shipment_load(shipment, folder, entry, error);
    enum shipment_result result = shipment_load_sums(shipment, folder, entry, error);
    if (result == SHIPMENT_READY) {
        if (entry->file == WINDOW_FINISHED)
            label_spans(shipment, folder, *entry);
        override(profile_metadata(shipment->profile), shipment->overrides);
        keep_recent(profile_metadata(shipment->profile));
    }
    return result;
}

void shipment_free(struct shipment *shipment) {
    profile_destroy(shipment->profile);
    for (size_t i = 0; i < shipment->log_count; i++)
        sample_log_destroy(shipment->logs[i]);
    free(shipment->logs);
}

static uint32_t count_stacks(const struct profile *profile, uint32_t first, uint32_t end) {
    uint32_t count = 0;
    for (uint32_t node = first; node < end; node++)
        count += profile_nodes(profile)[node].count > 0;
    return count;
}

static void warn_of_tags(size_t left_out) {
    static bool has_warned;
    if (left_out > 0 && !has_warned)
        report("only a window's first %d tags are sent, as Pyroscope limits the labels",
               SERIES_MAX_TAGS);
    has_warned |= left_out > 0;
}

void shipment_shrink_parts(struct part_limits *limits, uint32_t count, struct answer *answer) {
    if ((answer->verdict == VERDICT_TOO_LARGE || answer->was_cut_short) && count > 1)
        limits->stacks = count / 2;
    else if (answer->verdict == VERDICT_TOO_LARGE)
        answer->verdict = VERDICT_REFUSED;
}

void shipment_advance(struct window_progress *progress, uint32_t position, uint32_t end) {
    progress->parts++;
    progress->position = position;
    if (position >= end)
        progress->state = STATE_SENT;
}

static void send_pprof(const struct profile *profile, struct server *server,
                       struct part_limits *limits, struct window_progress *progress,
                       struct answer *answer) {
    struct pprof_slice slice = {.next_node = progress->position,
                                .max_stacks = limits->stacks,
                                .max_depth = limits->depth,
                                .max_size = limits->size,
                                .max_text_size = SERIES_MAX_TEXT,
                                .max_labels = series_room_for_labels(profile_metadata(profile)),
                                .omits_metadata = true};
    struct buffer query = {0}, body = {0};
    struct sink sink = sink_to_buffer(&body);
    warn_of_tags(series_append_query(&query, profile_metadata(profile), progress->parts));
    if (query.failed || !pprof_write(profile, &slice, &sink))
        *answer = (struct answer){.verdict = VERDICT_FAILED, .text = "out of memory"};
    else
        server_post(server, query.data, &body, answer);
    buffer_free(&query);
    buffer_free(&body);

    shipment_shrink_parts(limits, count_stacks(profile, progress->position, slice.next_node),
                          answer);
    if (answer->verdict == VERDICT_ACCEPTED)
        shipment_advance(progress, slice.next_node, profile_node_count(profile));
}

void shipment_send_part(const struct shipment *shipment, struct server *server,
                        struct part_limits *limits, struct window_progress *progress,
                        struct answer *answer) {
    if (shipment->protocol == PROTOCOL_PYROSCOPE)
        send_pprof(shipment->profile, server, limits, progress, answer);
    else
        otlp_shipment_send_part(shipment, server, limits, progress, answer);
}
