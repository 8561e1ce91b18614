/* Applies the options that choose rows: by frame, label, thread, state, length and request. */
#pragma once

#include "cli/profiles/query/part.h"
#include "cli/profiles/query/selection.h"

/* Rows that were left out because the input does not tell whether they pass. */
struct filter_doubts {
    uint64_t joined_waits;  /* thinned, so that no single wait's length is known */
    uint64_t open_requests; /* in a request whose end was not found */
};

/* Removes the rows that do not pass, and those without weight. False without memory. */
bool filter_rows(struct part *part, const struct selection *selection,
                 struct filter_doubts *doubts);

/* Whether --span, --trace and --slower-than let a request of this part pass. */
bool filter_keeps_request(const struct part *part, const struct selection *selection,
                          const struct log_request *request);
