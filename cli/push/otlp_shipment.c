#include "cli/push/otlp_shipment.h"

#include "cli/report.h"
#include "output/otlp/otlp.h"
#include "output/samples/fold.h"
#include "output/samples/samples_file.h"

#include <unistd.h>

static bool keep_log(void *context, struct sample_log *log, struct error *error) {
    struct shipment *shipment = context;
    if (!log || !array_reserve(&shipment->logs, &shipment->log_capacity, shipment->log_count + 1,
                               sizeof(struct sample_log *))) {
        sample_log_destroy(log);
        return fail(error, "out of memory");
    }
    shipment->logs[shipment->log_count++] = log;
    return true;
}

/* A file holds only sums of the event, and is read as for Pyroscope. */
static enum shipment_result load_sums(struct shipment *shipment, const char *folder,
                                      struct window_entry *entry, struct error *error) {
    enum shipment_result result = shipment_load_sums(shipment, folder, entry, error);
    if (result == SHIPMENT_READY && !keep_log(shipment, lift_profile(shipment->profile), error))
        return SHIPMENT_UNREADABLE;
    return result;
}

static bool pack_log(void *bytes, struct sample_log *log, struct error *error) {
    struct sink sink = sink_to_buffer(bytes);
    bool is_packed = samples_write(log, &sink);
    sample_log_destroy(log);
    return is_packed || fail(error, "out of memory");
}

/* Goes through the bytes of the file that an agent would recover from this journal. The rows then
 * come in that file's order, so a window that was half sent can go on from either. */
static enum shipment_result read_journal(struct reading reading, struct error *error) {
    if (!window_writer_is_dead(reading.descriptor))
        return SHIPMENT_NONE;
    struct buffer bytes = {0};
    struct reading packing = reading;
    packing.take_log = pack_log;
    packing.context = &bytes;
    bool is_whole = log_read(&packing, error);
    enum shipment_result result = is_whole ? SHIPMENT_NONE : SHIPMENT_UNREADABLE;
    if (bytes.size > 0 && !bytes.failed) {
        if (!is_whole)
            report("%s", error->text);
        reading.descriptor = -1;
        reading.bytes = bytes.data;
        reading.size = bytes.size;
        result = log_read(&reading, error) ? SHIPMENT_READY : SHIPMENT_UNREADABLE;
    }
    buffer_free(&bytes);
    return result;
}

enum shipment_result otlp_shipment_load(struct shipment *shipment, const char *folder,
                                        struct window_entry *entry, struct error *error) {
    if (*entry->id.event)
        return load_sums(shipment, folder, entry, error);
    int file = window_open(folder, entry, error);
    if (file < 0)
        return file == WINDOW_OPEN_GONE ? SHIPMENT_NONE : SHIPMENT_UNREADABLE;
    struct window_name name = window_name(&entry->id, entry->file);
    struct reading reading = {
        .name = name.text, .descriptor = file, .take_log = keep_log, .context = shipment};
    enum shipment_result result = entry->file == WINDOW_JOURNAL ? read_journal(reading, error)
                                  : log_read(&reading, error)   ? SHIPMENT_READY
                                                                : SHIPMENT_UNREADABLE;
    close(file);
    return result;
}

static void send_slice(const struct shipment *shipment, const struct sample_log *log,
                       uint32_t *position, uint32_t part, struct server *server,
                       struct part_limits *limits, struct answer *answer) {
    struct otlp_slice slice = {.position = *position,
                               .part = part,
                               .max_samples = limits->stacks,
                               .max_depth = limits->depth,
                               .max_size = limits->size,
                               .overrides = shipment->overrides};
    struct buffer body = {0};
    struct sink sink = sink_to_buffer(&body);
    uint32_t samples = otlp_write_slice(log, &slice, &sink);
    if (sink.failure)
        *answer = (struct answer){.verdict = VERDICT_FAILED, .text = "out of memory"};
    else if (samples > 0)
        server_post(server, NULL, &body, answer);
    buffer_free(&body);
    shipment_shrink_parts(limits, samples, answer);
    *position = slice.position;
}

/* The positions of a file's logs follow each other. */
void otlp_shipment_send_part(const struct shipment *shipment, struct server *server,
                             struct part_limits *limits, struct window_progress *progress,
                             struct answer *answer) {
    *answer = (struct answer){.verdict = VERDICT_ACCEPTED};
    uint32_t start = 0, next = progress->position;
    for (size_t i = 0; i < shipment->log_count; i++) {
        uint32_t size = otlp_end_position(shipment->logs[i]), position = progress->position - start;
        if (progress->position >= start && position < size) {
            send_slice(shipment, shipment->logs[i], &position, progress->parts, server, limits,
                       answer);
            next = start + position;
        }
        start += size;
    }
    if (answer->verdict == VERDICT_ACCEPTED)
        shipment_advance(progress, next, start);
}
