#include "output/log_writer.h"

#include "output/html/recording.h"
#include "output/jfr/jfr.h"
#include "output/otlp/otlp.h"
#include "output/samples/fold.h"
#include "output/samples/samples_file.h"
#include "output/samples/span_labels.h"

#include <errno.h>
#include <stdlib.h>

struct log_format {
    enum profile_format format;
    bool holds_every_event;
    void (*add)(struct log_writer *writer, const struct sample_log *log);
    /* Optional. Frees the state, even if the sink has failed. */
    void (*finish)(struct log_writer *writer);
};

struct log_writer {
    const struct log_format *kind;
    enum profile_format format;
    const char *event;
    struct sink *sink;
    void *state; /* the format's own; NULL at first */
    bool has_one_log;
    const char *omission;
};

static void add_to_samples(struct log_writer *writer, const struct sample_log *log) {
    samples_write(log, writer->sink);
}

static void add_to_jfr(struct log_writer *writer, const struct sample_log *log) {
    if (!writer->state && !(writer->state = jfr_writer_create(writer->sink))) {
        sink_fail(writer->sink, ENOMEM);
        return;
    }
    jfr_writer_add(writer->state, log, writer->has_one_log);
    writer->omission = jfr_writer_omission(writer->state);
}

static void finish_jfr(struct log_writer *writer) {
    if (writer->state)
        jfr_writer_finish(writer->state);
}

static void add_to_otlp(struct log_writer *writer, const struct sample_log *log) {
    if (!writer->state && !(writer->state = otlp_writer_create(writer->sink))) {
        sink_fail(writer->sink, ENOMEM);
        return;
    }
    otlp_writer_add(writer->state, log);
    writer->omission = otlp_writer_omission(writer->state);
}

static void finish_otlp(struct log_writer *writer) {
    if (writer->state)
        otlp_writer_finish(writer->state);
}

/* The agent's own logs have a memory limit, which a node for each request would break. */
static bool labels_spans(const struct log_writer *writer, const struct sample_log *log) {
    return writer->format == FORMAT_PPROF && sample_log_tables(log).span_count > 1 &&
           sample_log_fold_limit(log) == 0;
}

static bool fold_onto(struct log_writer *writer, const struct sample_log *log, unsigned event) {
    struct profile *sum = writer->state;
    struct metadata earlier = *profile_metadata(sum), merged = {0};
    struct fold fold = {.event = event, .spelling = sample_log_tables(log).spelling};
    if (!(labels_spans(writer, log) ? span_labels_fold(sum, log, event)
                                    : fold_into(sum, log, &fold)))
        return false;
    metadata_merge(&merged, &earlier);
    metadata_merge(&merged, profile_metadata(sum));
    *profile_metadata(sum) = merged;
    return true;
}

static void add_to_sum(struct log_writer *writer, const struct sample_log *log) {
    int event = sample_log_find_event(log, writer->event);
    if (event < 0)
        return;
    bool has_memory;
    if (writer->state)
        has_memory = fold_onto(writer, log, (unsigned)event);
    else if (labels_spans(writer, log))
        has_memory = (writer->state = profile_create()) &&
                     span_labels_fold(writer->state, log, (unsigned)event);
    else
        has_memory = (writer->state = fold_event(log, (unsigned)event)) != NULL;
    if (!has_memory)
        sink_fail(writer->sink, ENOMEM);
}

static void finish_sum(struct log_writer *writer) {
    struct profile *sum = writer->state ? writer->state : profile_create();
    if (!sum)
        sink_fail(writer->sink, ENOMEM);
    if (!writer->sink->failure)
        profile_write(sum, writer->format, writer->sink);
    profile_destroy(sum);
}

static void add_to_page(struct log_writer *writer, const struct sample_log *log) {
    struct error error = {"out of memory"};
    if (!writer->state)
        writer->state = html_recording_create(writer->event, html_rows_beside(log));
    if (!writer->state || !html_recording_add_whole(writer->state, log, &error))
        sink_fail(writer->sink, error_is_out_of_memory(&error) ? ENOMEM : EINVAL);
}

static void finish_page(struct log_writer *writer) {
    if (!writer->state)
        finish_sum(writer);
    else if (!writer->sink->failure)
        html_recording_write(writer->state, &(struct html_page){0}, writer->sink);
    html_recording_destroy(writer->state);
}

/* The formats that hold times. Every other is written from a sum. */
static const struct log_format timed_formats[] = {
    {FORMAT_SAMPLES, true, add_to_samples, NULL},
    {FORMAT_JFR, true, add_to_jfr, finish_jfr},
    {FORMAT_OTLP, true, add_to_otlp, finish_otlp},
    /* A page shows every event, but each still gets a file, which opens on it. */
    {FORMAT_HTML, false, add_to_page, finish_page},
};
static const struct log_format summed_format = {FORMAT_UNKNOWN, false, add_to_sum, finish_sum};

static const struct log_format *find_format(enum profile_format format) {
    for (size_t i = 0; i < COUNT_OF(timed_formats); i++)
        if (timed_formats[i].format == format)
            return &timed_formats[i];
    return &summed_format;
}

bool format_holds_every_event(enum profile_format format) {
    return find_format(format)->holds_every_event;
}

bool format_holds_times(enum profile_format format) {
    return find_format(format) != &summed_format;
}

struct log_writer *log_writer_create(enum profile_format format, const char *event,
                                     struct sink *sink) {
    struct log_writer *writer = malloc(sizeof *writer);
    if (writer)
        *writer = (struct log_writer){find_format(format), format, event, .sink = sink};
    else
        sink_fail(sink, ENOMEM);
    return writer;
}

bool log_writer_add(struct log_writer *writer, const struct sample_log *log) {
    if (writer && !writer->sink->failure)
        writer->kind->add(writer, log);
    return writer && !writer->sink->failure;
}

const char *log_writer_omission(const struct log_writer *writer) {
    return writer ? writer->omission : NULL;
}

bool log_writer_finish(struct log_writer *writer) {
    if (!writer)
        return false;
    if (writer->kind->finish)
        writer->kind->finish(writer);
    bool is_written = !writer->sink->failure;
    free(writer);
    return is_written;
}

bool log_write(const struct sample_log *log, enum profile_format format, const char *event,
               struct sink *sink) {
    struct log_writer *writer = log_writer_create(format, event, sink);
    if (writer)
        writer->has_one_log = true;
    log_writer_add(writer, log);
    return log_writer_finish(writer);
}
