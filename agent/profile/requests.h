/* What a window keeps of requests. They are many and samples are few, so each is counted in its
 * name's histogram, and only those with a sample and each name's slowest are written out. Its
 * memory is fixed, and it lasts from one log to the next. For the drain thread. */
#pragma once

#include "agent/capture/request_ends.h"

struct requests;

/* NULL if out of memory. All but the two functions that add take NULL for no requests. */
struct requests *requests_new(struct sample_log *log);
void requests_free(struct requests *requests);
size_t requests_memory(const struct requests *requests);

/* For a sample in this span, which may come before or after its request's end. Gives the
 * span's id in the log, or 0 without room. */
uint32_t requests_add_span(struct requests *requests, const struct log_span *span);
/* `utc` is the end's time. */
void requests_note_end(struct requests *requests, const struct request_end *end, int64_t utc);

/* Writes each name's slowest request so far: enough for a checkpoint. */
void requests_settle(struct requests *requests);
/* Writes each name's slowest few, before the log is handed over or copied. */
void requests_complete(struct requests *requests);
/* Completes the last log, whose open rows must still be open, and goes on in the next. */
void requests_move_to(struct requests *requests, struct sample_log *log);
