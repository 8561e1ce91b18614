/* Writes logs as OpenTelemetry's profiles: one ProfilesData message, which is also a collector's
 * ExportProfilesServiceRequest. docs/otlp.md says what is in it. On failure `sink->failure` says
 * why. Not signal-safe. */
#pragma once

#include "output/samples/sample_log.h"
#include "output/sink.h"

struct otlp_writer;

/* For a file. It takes the resource's attributes from the environment too. NULL without memory. */
struct otlp_writer *otlp_writer_create(struct sink *sink);
void otlp_writer_add(struct otlp_writer *writer, const struct sample_log *log);
/* What it has left out, in words, or NULL. The file says so too. */
const char *otlp_writer_omission(const struct otlp_writer *writer);
/* Frees the writer. */
void otlp_writer_finish(struct otlp_writer *writer);

/* A part of a log, for a server that limits what it takes. A limit of 0 is none. */
struct otlp_slice {
    uint32_t position; /* where to start; moved on, to otlp_end_position() after the last row */
    uint32_t part;     /* counts from 0 */
    uint32_t max_samples;
    uint32_t max_depth;
    size_t max_size; /* no further sample is begun after this, so leave room for one */
    const struct metadata *overrides; /* its service and tags replace the log's */
};

uint32_t otlp_end_position(const struct sample_log *log);
/* Writes a whole message, and returns how many samples it has. */
uint32_t otlp_write_slice(const struct sample_log *log, struct otlp_slice *slice,
                          struct sink *sink);
