/* Gives a sum's stacks the labels by which Grafana's span profiles find a request: `span_id`, of
 * the local root span, and `span_name`. They go just above the leaf, where pprof's writer still
 * takes them for labels, so that each request costs three nodes and not a whole stack. Not
 * signal-safe. */
#pragma once

#include "output/samples/sample_log.h"

/* Returns the node that stands for `node` within the span's request, whose name is NULL if it is
 * not known. A profile that has grown large gets only names. PROFILE_OVERFLOW without memory. */
uint32_t span_labels_place(struct profile *profile, uint32_t node, const struct log_span *span,
                           const char *request_name);
/* Adds a notice to the metadata if ids may have been left out. */
void span_labels_note_limit(struct profile *profile);

/* As fold_into() in the log's own spelling, with those labels. */
bool span_labels_fold(struct profile *profile, const struct sample_log *log, unsigned event);
