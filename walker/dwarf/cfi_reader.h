/* Has libunwind turn one function's DWARF into rules, for the host's CPU. Not for signal handlers.
 */
#pragma once

#include "support/error.h"
#include "walker/dwarf/eh_frame.h"
#include "walker/dwarf/rule.h"

struct compiler;

/* NULL if out of memory, or, with a message in `error`, if libunwind cannot be used. */
struct compiler *compiler_new(struct error *error);
void compiler_free(struct compiler *compiler);

typedef void row_receiver(void *context, struct extent code, const struct unwind_rule *rule);

/* Reports the rows that overlap `wanted`, in order, leaving out what it cannot understand. False
 * only if out of memory. */
bool compiler_compile(struct compiler *compiler, const struct frame_description *description,
                      struct extent wanted, row_receiver *receive, void *context);
