/* Has libunwind turn one function's DWARF into rules, for the host's CPU. Not for signal handlers.
 */
#pragma once

#include "support/error.h"
#include "walker/dwarf/eh_frame.h"
#include "walker/dwarf/rule.h"

struct cfi_reader;

/* NULL if out of memory, or, with a message in `error`, if libunwind cannot be used. */
struct cfi_reader *cfi_reader_new(struct error *error);
void cfi_reader_free(struct cfi_reader *cfi);

typedef void row_receiver(void *context, struct extent code, const struct unwind_rule *rule);

/* Reports the rows that overlap `wanted`, in order, leaving out what it cannot understand. False
 * only if out of memory. */
bool cfi_reader_read(struct cfi_reader *cfi, const struct frame_description *description,
                     struct extent wanted, row_receiver *receive, void *context);
